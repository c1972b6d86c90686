// What changing one filled cell would do, within the values that the training rows had.
//
// A table's scores change only at a column's bin edges, so trying both sides of each edge misses
// nothing. A density changes everywhere, so its column is also tried on a grid.
const GRID_POINTS = 200;
const BISECTIONS = 50;
const MAX_EXTRA_DIGITS = 12;
// The size of a number's change is in standard deviations, and any other level counts as this many.
const LEVEL_CHANGE_SIZE = 1;

const summandsOf = model.columns.map((_, at) =>
  summands.filter(({ columns }) => columns.includes(at)),
);
const isContinuous = summandsOf.map((some) => some.some((summand) => summand.isContinuous));
const probesOf = model.columns.map((column, at) => (column.range ? probes(column, at) : []));

// Rising values of a number or date column, among which are all its different outcomes.
function probes(column, at) {
  const [low, high] = column.range;
  const values = [low, high];
  for (const edge of formula.edges[at]) {
    if (column.isWhole) values.push(Math.floor(edge), Math.floor(edge) + 1);
    else values.push(edge, edge + Math.max(Math.abs(edge) * 1e-15, Number.MIN_VALUE));
  }
  if (isContinuous[at]) {
    for (let step = 1; step < GRID_POINTS; step++) {
      const value = low + (step / GRID_POINTS) * high - (step / GRID_POINTS) * low;
      values.push(column.isWhole ? Math.round(value) : value);
    }
  }
  const inRange = values.filter((value) => value >= low && value <= high);
  return [...new Set(inRange)].sort((a, b) => a - b);
}

// A function from another value of one cell to the row's outcome. It adds up only what changes.
function outcomesAlong(cells, at) {
  const kind = model.columns[at].kind === "category" ? "level" : "number";
  const row = encode(cells.map((cell, other) => (other === at ? { kind, value: 0 } : cell)));
  const fixed = summands.filter(({ columns }) => !columns.includes(at));
  const others = scoresOf(row, fixed);
  const known = new Map();
  return (value) => {
    row.cells[at] = { kind, value };
    row.bins[at] = binOf(row.cells[at], formula.edges[at]);
    const key = isContinuous[at] ? value : row.bins[at];
    if (!known.has(key)) known.set(key, outcomeOf(scoresOf(row, summandsOf[at], others)));
    return known.get(key);
  };
}

// For each filled column, the least change whose outcome is wanted. The smallest come first.
function smallestChanges(cells, isWanted) {
  const changes = cells.flatMap((cell, at) => {
    if (isBlank(cell)) return [];
    const outcomeAt = outcomesAlong(cells, at);
    const changed = nearestCell(at, cell, outcomeAt, isWanted);
    if (!changed) return [];
    const distance = Math.abs(changed.value - cell.value) / model.columns[at].std;
    const size = changed.kind === "level" ? LEVEL_CHANGE_SIZE : distance;
    return [{ at, size, cell: changed, outcome: outcomeAt(changed.value) }];
  });
  return changes.sort((a, b) => a.size - b.size);
}

function nearestCell(at, cell, outcomeAt, isWanted) {
  const isNumber = cell.kind === "number";
  const value = (isNumber ? nearestNumber : nearestLevel)(at, cell.value, outcomeAt, isWanted);
  return value === undefined ? null : { kind: isNumber ? "number" : "level", value };
}

// Of the levels whose outcome is wanted, the one that moves the scores least.
function nearestLevel(at, current, outcomeAt, isWanted) {
  const start = outcomeAt(current ?? 0).scores;
  const distance = (level) => sum(addScaled(outcomeAt(level).scores, start, -1).map(Math.abs));
  const wanted = [...model.columns[at].levels.keys()].filter((level) => isWanted(outcomeAt(level)));
  const distances = wanted.map(distance);
  return wanted[distances.indexOf(distances.reduce((a, b) => Math.min(a, b), Infinity))];
}

function nearestNumber(at, current, outcomeAt, isWanted) {
  const works = (value) => isWanted(outcomeAt(value));
  const above = probesOf[at].filter((value) => value > current);
  const below = probesOf[at].filter((value) => value < current).reverse();
  const found = [above, below].flatMap((side) => {
    const first = side.findIndex(works);
    if (first < 0) return [];
    const isInRange = first > 0 || !isOutside(numberCell(current), model.columns[at].range);
    const boundary = isInRange ? bisect(side[first - 1] ?? current, side[first], works) : side[0];
    return [roundedPast(model.columns[at], boundary, current, works) ?? side[first]];
  });
  return found.sort((a, b) => Math.abs(a - current) - Math.abs(b - current))[0];
}

function bisect(failing, working, works) {
  let [outer, inner] = [working, failing];
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = inner / 2 + outer / 2;
    if (works(middle)) outer = middle;
    else inner = middle;
  }
  return outer;
}

// A round value that works, at the boundary or just past it as seen from `current`. A column of
// whole numbers or days gets the very first that works.
function roundedPast(column, boundary, current, works) {
  const direction = Math.sign(boundary - current);
  const distance = Math.min(Math.abs(boundary - current), column.std || Infinity);
  const coarsest = Math.floor(Math.log10(Math.max(distance, column.std / 100))) - 1;
  for (let digits = 0; digits < MAX_EXTRA_DIGITS; digits++) {
    const exponent = column.isWhole ? 0 : coarsest - digits;
    const nearest = Math.round(boundary / 10 ** exponent);
    for (const multiple of [nearest, nearest + direction]) {
      // It is written and read again, since a date is written only to the second.
      const round = numberCell(Number(`${multiple}e${exponent}`));
      const cell = readCell(column, typedText(column, round));
      const isUsable = cell.kind === "number" && !isOutside(cell, column.range);
      if (isUsable && works(cell.value)) return cell.value;
    }
  }
  return undefined;
}

// By filled column, the cells that give the lowest and highest number. The widest come first.
function largestSwings(cells) {
  const swings = cells.flatMap((cell, at) => {
    if (isBlank(cell)) return [];
    const column = model.columns[at];
    const outcomeAt = outcomesAlong(cells, at);
    const values = column.levels ? [...column.levels.keys()] : probesOf[at];
    const answers = values.map((value) => outcomeAt(value).answer).sort((a, b) => a - b);
    if (!(answers[0] < answers.at(-1))) return [];
    const ends = [answers[0], answers.at(-1)].map((answer) => {
      const isWanted = (outcome) => outcome.answer === answer;
      const stays = cell.kind !== "unseen" && isWanted(outcomeAt(cell.value));
      return { answer, cell: stays ? cell : nearestCell(at, cell, outcomeAt, isWanted) };
    });
    return [{ at, ends, size: ends[1].answer - ends[0].answer }];
  });
  return swings.sort((a, b) => b.size - a.size);
}
