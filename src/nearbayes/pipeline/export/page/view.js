// The form and the answer. Users' text reaches the page only as textContent.
const MAX_CLASSES = 6;
const MAX_CHANGES = 5;
const MAX_BLANK_FLAGS = 2; // More are put in one sentence.
const N_COLOURS = 8;
const LONG_WORD = /\S{21}/;

const byId = (id) => document.getElementById(id);
const inputs = model.columns.map((_, at) => byId(`cell${at}`));
const readCells = () => inputs.map((input, at) => readCell(model.columns[at], input.value));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A class has one colour everywhere. For a number, the two colours are those of up and down.
function coloured(made, code) {
  made.classList.add(`colour${code % N_COLOURS}`);
  return made;
}

// It runs between two positions, given as fractions of its cell's width.
function barCell(from, to, code) {
  const bar = coloured(element("i"), code);
  bar.style.marginLeft = `${100 * Math.min(from, to)}%`;
  bar.style.width = `${100 * Math.abs(to - from)}%`;
  return element("td", { className: "bar", ariaHidden: "true" }, bar);
}

function tableRow(name, cells, exact = "") {
  const heading = element("th", { scope: "row" }, ...breakable(name));
  const row = element("tr", {}, heading, ...cells);
  row.dataset.exact = exact;
  return row;
}

// A word too long for a phone's column may be broken: after its separators, or else anywhere.
function breakable(text) {
  if (!LONG_WORD.test(text)) return [text];
  return text.split(/(?<=[_/])/).flatMap((piece) => {
    const className = LONG_WORD.test(piece) ? "long" : "";
    return [element("span", { className }, piece), element("wbr")];
  });
}

const textCell = (text) => element("td", {}, ...breakable(text));
const figureCell = (text) => element("td", { className: "n" }, text);

function showText(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

// Under each field: how its text was read, unless that is plain.
function showReadings(cells) {
  cells.forEach((cell, at) => {
    const column = model.columns[at];
    const typed = inputs[at].value.trim();
    let note = "";
    if (cell.kind === "unreadable") {
      note = say(column.kind === "date" ? "unreadableDate" : "unreadableNumber", { typed });
    } else if (cell.kind === "unseen") {
      note = words.unseenNote;
    } else if (column.kind !== "category" && typed) {
      const isPlain = cell.kind === "number" && typedText(column, cell) === typed;
      const value = cell.kind === "number" ? typedText(column, cell) : words.blank;
      note = isPlain ? "" : say("readAs", { value });
    }
    showText(`note${at}`, note);
    byId(`note${at}`).classList.toggle("warning", ["unreadable", "unseen"].includes(cell.kind));
    inputs[at].setAttribute("aria-invalid", cell.kind === "unreadable");
  });
}

function showFlags(flags) {
  const written = ({ name, column }) => (column ? `${name}:${column.name}` : name);
  const blanks = flags.filter((flag) => flag.isEmptyField);
  let shown = flags;
  if (blanks.length > MAX_BLANK_FLAGS) {
    const columns = blanks.map(({ column }) => column.name).join(words.comma);
    const together = { name: blanks[0].name, reason: say("unexpectedBlanks", { columns }) };
    shown = [...flags.filter((flag) => !flag.isEmptyField), together];
  }
  const sentences = shown.map(({ name, reason }) => say("flag", { flag: name, reason }));
  byId("flags").replaceChildren(...sentences.map((sentence) => element("li", {}, sentence)));
  byId("flags").dataset.exact = flags.map(written).join(";");
  byId("warnings").hidden = !flags.length;
  showText("flag-count", flags.length ? say("flagCount", { count: shown.length }) : "");
}

function answerText({ answer, probabilities }, like) {
  if (isRegression) return amount(answer, like);
  if (answer === null) return words.noAnswer;
  const probability = percent(probabilities[answer]);
  return say("classAndProbability", { label: model.classes[answer], probability });
}

// The predicted class, and then the others from the likeliest down.
function ranking({ decided, scores }) {
  const others = outputs.filter((code) => code !== decided);
  return [decided, ...others.sort((a, b) => scores[b] - scores[a])];
}

function showClass(outcome) {
  const { answer, decided, probabilities } = outcome;
  const label = element("span", {}, answer === null ? words.noAnswer : model.classes[answer]);
  byId("prediction").replaceChildren(answer === null ? label : coloured(label, answer));
  showText("probability", answer === null ? "" : percent(probabilities[answer]));
  const likeliest = probabilities.indexOf(Math.max(...probabilities));
  const details = [];
  if (answer === null) {
    details.push(say("leftToAPerson", { answer: answerText({ answer: decided, probabilities }) }));
  } else if (probabilities[decided] < probabilities[likeliest] - formula.tieTolerance) {
    details.push(say("chosenByRule", { likeliest: model.classes[likeliest] }));
  }
  if (model.points) details.push(say("score", { score: pointsOf(probabilities).toFixed(2) }));
  if (rule.cutoffs) {
    const labels = predictionSet(probabilities).map((code) => model.classes[code]);
    details.push(say("predictionSet", { classes: labels.join(words.comma) }));
  }
  byId("details").replaceChildren(...details.map((text) => element("p", {}, text)));
  const shown = ranking(outcome).slice(0, MAX_CLASSES).sort((a, b) => a - b);
  const rows = shown.map((code) => {
    const cells = [figureCell(percent(probabilities[code])), barCell(0, probabilities[code], code)];
    return tableRow(model.classes[code], cells, probabilities[code]);
  });
  byId("probabilities").replaceChildren(...rows);
}

// It returns the `like` with which the page writes predictions.
function showNumber(cells, { answer }) {
  const [lower, upper] = intervalOf(cells, answer);
  const like = precisionFor(answer, upper - lower);
  byId("prediction").textContent = amount(answer, like);
  byId("prediction").dataset.exact = answer;
  const interval = say("interval", { lower: amount(lower, like), upper: amount(upper, like) });
  byId("details").replaceChildren(element("p", {}, interval));
  byId("details").dataset.exact = [lower, upper];
  return like;
}

// Each interaction is shared equally among its columns, as for reason codes.
function byColumn(terms) {
  const totals = model.columns.map((_, at) => ({ columns: [at], scores: ZEROS }));
  for (const { columns, scores } of terms) {
    const share = 1 / columns.length;
    for (const at of columns) totals[at].scores = addScaled(totals[at].scores, scores, share);
  }
  return totals;
}

// The lines of `explain`: the largest contributions with their cells, and the rest in one line.
function reasonLines(cells, terms, effectOf, signed) {
  const lines = terms.map(({ columns, scores }) => ({
    name: columns.map((at) => model.columns[at].name).join(" × "),
    value: columns.map((at) => cellText(model.columns[at], cells[at])).join(words.comma),
    size: effectOf(scores),
  }));
  lines.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  const listed = lines.slice(0, model.maxReasons).filter(({ size }) => signed(size) !== signed(0));
  const rest = sum(lines.slice(listed.length).map(({ size }) => size));
  return rest ? [...listed, { name: words.rest, value: "", size: rest }] : listed;
}

// A bar to the right has the colour `sides[0]`, and one to the left `sides[1]`.
function reasonRows(lines, signed, sides, moreFigures = () => []) {
  const sizes = lines.map(({ size }) => Math.abs(size)).filter((size) => size < -formula.ruledOut);
  const longest = Math.max(isRegression ? 0 : 1, ...sizes) || 1;
  return lines.map((line) => {
    const { name, value, size } = line;
    const end = 0.5 + Math.min(Math.max(size / longest, -1), 1) / 2;
    const bar = barCell(0.5, end, sides[size < 0 ? 1 : 0]);
    const figures = [signed(size), ...moreFigures(line)].map(figureCell);
    return tableRow(name, [textCell(value), ...figures, bar], size);
  });
}

function showReasons(row, outcome) {
  let terms = outcome.noClassFits ? [] : termsOf(row);
  if (byId("by-column")?.checked) terms = byColumn(terms);
  (isRegression ? showAmounts : showLogOdds)(row.cells, terms, outcome);
}

function totalRow(name, figures, exact) {
  return tableRow(name, [textCell(""), ...figures.map(figureCell), textCell("")], exact);
}

function showAmounts(cells, terms, outcome) {
  const [base] = formula.baseline;
  const largest = Math.max(0, ...terms.map(({ scores }) => Math.abs(scores[0])));
  const like = precisionFor(Math.max(Math.abs(outcome.answer), Math.abs(base)), largest);
  const signed = (size) => amount(size, like, true);
  const lines = reasonLines(cells, terms, ([score]) => score, signed);
  const raised = outcome.answer - outcome.scores[0];
  if (raised) lines.push({ name: words.raisedToZero, value: "", size: raised });
  byId("reasons").replaceChildren(
    totalRow(words.baseValue, [amount(base, like)], base),
    ...reasonRows(lines, signed, [0, 1]),
    totalRow(words.prediction, [amount(outcome.answer, like)], outcome.answer),
  );
}

// A line's points, as the points table has them. Its size is in log odds of the class `focus`.
function pointFigures({ size, isBase }, focus) {
  if (!model.points?.isByTerm) return [];
  const { positive, offset, factor } = model.points;
  const points = (focus === positive ? -factor : factor) * size;
  return [isBase ? (offset + points).toFixed(2) : signedFigure(points)];
}

function showLogOdds(cells, terms, outcome) {
  const [focus, runnerUp = focus] = ranking(outcome);
  const logOdds = (scores) => scores[focus] - scores[runnerUp];
  const lines = reasonLines(cells, terms, logOdds, signedFigure);
  lines.push({ name: words.prior, value: "", size: logOdds(formula.baseline), isBase: true });
  const total = logOdds(outcome.scores);
  const totals = [signedFigure(total)];
  if (model.points?.isByTerm) totals.push(pointsOf(outcome.probabilities).toFixed(2));
  byId("reasons").replaceChildren(
    ...reasonRows(lines, signedFigure, [focus, runnerUp], (line) => pointFigures(line, focus)),
    totalRow(words.total, totals, total),
  );
  const [label, rival] = [model.classes[focus], model.classes[runnerUp]];
  showText("reasons-title", say("logOddsTitle", { label, runner_up: rival }));
  byId("sides").replaceChildren(
    coloured(element("span", {}, `← ${rival}`), runnerUp),
    coloured(element("span", {}, `${label} →`), focus),
  );
}

function setCell(at, cell) {
  inputs[at].value = typedText(model.columns[at], cell);
  update();
}

function showChanges(cells, isWanted, like) {
  const changes = isWanted ? smallestChanges(cells, isWanted).slice(0, MAX_CHANGES) : [];
  const described = changes.map(({ at, cell, outcome }) => ({
    column: model.columns[at].name,
    before: cellText(model.columns[at], cells[at]),
    after: cellText(model.columns[at], cell),
    answer: answerText(outcome, like),
  }));
  const rows = changes.map(({ at, cell }, rank) => {
    const { column, before, after, answer } = described[rank];
    const onclick = () => setCell(at, cell);
    const button = element("button", { type: "button", onclick }, words.apply);
    const action = element("td", { className: "action" }, button);
    return tableRow(column, [textCell(`${before} → ${after}`), textCell(answer), action]);
  });
  byId("changes").replaceChildren(...rows);
  byId("changes").parentNode.hidden = !rows.length;
  const isUnanswered = changes[0]?.outcome.answer === null;
  const sentence = isUnanswered ? "smallestChangeToNoAnswer" : "smallestChange";
  const summary = rows.length ? say(sentence, described[0]) : words.noChange;
  showText("smallest-change", isWanted ? summary : "");
}

function showSwings(cells, like) {
  const rows = largestSwings(cells).slice(0, MAX_CHANGES).map(({ at, ends, size }) => {
    const column = model.columns[at];
    const endCell = ({ answer, cell }) => {
      const value = element("small", {}, say("atValue", { value: cellText(column, cell) }));
      return element("td", { className: "n" }, amount(answer, like), element("br"), value);
    };
    return tableRow(column.name, ends.map(endCell), size);
  });
  byId("swings").replaceChildren(...rows);
  byId("swings").closest("section").hidden = !rows.length;
}

// For a number: whether an outcome reaches the goal, or null if there is no goal to reach.
function goalTest(prediction) {
  const typed = byId("goal").value.trim();
  const goal = readCell(model.target, typed);
  showText("goal-note", goal.kind === "unreadable" ? say("unreadableGoal", { typed }) : "");
  if (goal.kind !== "number" || goal.value === prediction) return null;
  return ({ answer }) => (goal.value > prediction ? answer >= goal.value : answer <= goal.value);
}

function update() {
  const cells = readCells();
  showReadings(cells);
  const isEmpty = cells.every(isBlank);
  byId("empty").hidden = !isEmpty;
  for (const part of document.querySelectorAll(".of-a-row")) part.hidden = isEmpty;
  if (isEmpty) return;

  const row = encode(cells);
  const outcome = outcomeOf(scoresOf(row));
  showFlags(flagsOf(cells, outcome));
  showReasons(row, outcome);
  if (isRegression) {
    const like = showNumber(cells, outcome);
    showSwings(cells, like);
    showChanges(cells, goalTest(outcome.answer), like);
  } else {
    showClass(outcome);
    showChanges(cells, ({ answer }) => answer !== outcome.answer);
  }
}

// A blank starts from the training mean. Buttons do this, since a slider moves under a swipe.
function stepCell(at, direction) {
  const column = model.columns[at];
  const cell = readCell(column, inputs[at].value);
  if (cell.kind === "unreadable") return;
  const start = Math.round(column.mean / column.step) * column.step;
  const value = cell.kind === "blank" ? start : cell.value + direction * column.step;
  // Rounded to a small part of a step, so that 0.1 + 0.2 is 0.3.
  const decimals = Math.min(Math.max(0, 6 - Math.floor(Math.log10(column.step))), 100);
  setCell(at, numberCell(Number(value.toFixed(decimals))));
}

for (const { labels } of inputs) labels[0].replaceChildren(...breakable(labels[0].textContent));
for (const button of document.querySelectorAll("[data-direction]")) {
  button.onclick = () => stepCell(Number(button.dataset.column), Number(button.dataset.direction));
}
document.addEventListener("input", update);
byId("row").addEventListener("reset", () => setTimeout(update));
byId("row").addEventListener("submit", (event) => event.preventDefault());
update();
