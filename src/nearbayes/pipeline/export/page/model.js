// From a row of cells to its answer. The arithmetic is that of models/formula.py.
const UNKNOWN_BIN = 0;
const BLANK_BIN = 1;
const FIRST_BIN = 2;

const formula = model.formula;
const rule = model.rule;
const isRegression = model.classes.length === 0;
const outputs = [...formula.baseline.keys()];
const ZEROS = outputs.map(() => 0);

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const addScaled = (left, right, scale = 1) => left.map((value, at) => value + scale * right[at]);
const without = (items, position) => items.filter((_, at) => at !== position);
const isBlank = (cell) => cell.kind === "blank" || cell.kind === "unreadable";

function countBelow(edges, value) {
  let low = 0;
  let high = edges.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (edges[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function binOf(cell, edges, blankBin) {
  if (isBlank(cell)) return blankBin;
  if (cell.kind === "unseen") return UNKNOWN_BIN;
  return FIRST_BIN + (cell.kind === "level" ? cell.value : countBelow(edges, cell.value));
}

// Blank cells count as unknown, unless training had rows with just those blanks.
function binsOf(cells) {
  const bins = cells.map((cell, at) => binOf(cell, formula.edges[at], formula.blankBins[at]));
  if (!formula.blankPatterns) return bins;
  const [weights, usual] = formula.blankPatterns;
  const pattern = sum(weights.filter((_, column) => bins[column] === BLANK_BIN));
  if (usual.includes(pattern)) return bins;
  return bins.map((bin, column) => (bin === BLANK_BIN && weights[column] ? UNKNOWN_BIN : bin));
}

// A row with all that the terms read: its cells, its bins and the weights for its unknown cells.
function encode(cells) {
  const bins = binsOf(cells);
  const logShrinkages = formula.logShrinkage.filter((_, at) => bins[at] === UNKNOWN_BIN);
  const redundancies = formula.redundancies.filter((_, at) => bins[at] !== UNKNOWN_BIN);
  const shrinkage = Math.exp(sum(logShrinkages));
  const backoff = (1 - shrinkage) / (1 + sum(redundancies));
  return { cells, bins, shrinkage, backoff };
}

// A summand adds `scale(row) * values(row)` to the scores. This is the search's inner loop.
function tableSummand([columns, runs, entries]) {
  const offsets = runs.map(([ends, byRun], axis) => {
    const length = formula.binCounts[columns[axis]];
    return Int32Array.from({ length }, (_, bin) => byRun[countBelow(ends, bin)]);
  });
  // Leaving an axis out gives the interaction of the other columns alone.
  const values = (row, leftOut = -1) => {
    let index = 0;
    for (let axis = 0; axis < columns.length; axis++) {
      if (axis !== leftOut) index += offsets[axis][row.bins[columns[axis]]];
    }
    return entries[index];
  };
  return { columns, values, scale: (row) => row.shrinkage / formula.pointsPerUnit };
}

function marginalSummand([column, entries]) {
  const values = (row) => entries[row.bins[column]];
  return { columns: [column], values, scale: (row) => row.backoff / formula.pointsPerUnit };
}

function densitySummand(column, logDensities) {
  const values = ({ cells, bins }) =>
    bins[column] < FIRST_BIN ? ZEROS : logDensities(cells[column].value, bins[column]);
  return { columns: [column], values, scale: (row) => row.shrinkage, isContinuous: true };
}

function gaussianSummand([column, means, stds]) {
  const logDensity = (x, code) => -Math.log(stds[code]) - ((x - means[code]) / stds[code]) ** 2 / 2;
  return densitySummand(column, (x) => outputs.map((code) => logDensity(x, code)));
}

function piecewiseSummand([column, knots, heights]) {
  return densitySummand(column, (x, bin) => {
    const left = bin - FIRST_BIN;
    const fraction = (x - knots[left]) / (knots[left + 1] - knots[left]);
    const rise = addScaled(heights[left + 1], heights[left], -1);
    return addScaled(heights[left], rise, Math.min(Math.max(fraction, 0), 1)).map(Math.log);
  });
}

const summands = [
  ...formula.tables.map(tableSummand),
  ...formula.marginals.map(marginalSummand),
  ...formula.gaussianTerms.map(gaussianSummand),
  ...formula.piecewiseLinearTerms.map(piecewiseSummand),
];

// The raw scores: `start` plus these summands.
function scoresOf(row, some = summands, start = formula.baseline) {
  const scores = [...start];
  for (const summand of some) {
    const values = summand.values(row);
    const scale = summand.scale(row);
    for (let at = 0; at < scores.length; at++) scores[at] += scale * values[at];
  }
  return scores;
}

// Each column's or interaction's contribution to the scores.
function termsOf(row) {
  const terms = new Map();
  const add = (columns, values, scale) => {
    const before = terms.get(`${columns}`)?.scores ?? ZEROS;
    terms.set(`${columns}`, { columns, scores: addScaled(before, values, scale) });
  };
  for (const { columns, values, scale } of summands) {
    add(columns, values(row), scale(row));
    if (columns.length < 3) continue;
    // A table of three columns includes its three pairs, which are terms of their own.
    for (const axis of columns.keys()) {
      add(without(columns, axis), values(row, axis), scale(row));
      add(columns, values(row, axis), -scale(row));
    }
  }
  return [...terms.values()];
}

// A number, or else the probabilities and the class. `answer` is null if the rule gives none.
function outcomeOf(rawScores) {
  if (isRegression) {
    const [total] = rawScores;
    return { scores: rawScores, answer: formula.nonnegative ? Math.max(total, 0) : total };
  }
  const noClassFits = Math.max(...rawScores) < formula.ruledOut;
  const scores = noClassFits ? formula.baseline : rawScores;
  const best = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - best));
  const total = sum(odds);
  const probabilities = odds.map((value) => value / total);
  const decided = decide(scores, probabilities);
  const isAnswered = rule.minConfidence === null || 1 / total >= rule.minConfidence;
  return { scores, probabilities, decided, noClassFits, answer: isAnswered ? decided : null };
}

function expectedCosts(probabilities) {
  const [costs] = rule.costs;
  const expectedCost = (predicted) => sum(probabilities.map((p, y) => p * costs[y][predicted]));
  return outputs.map(expectedCost);
}

// The best-scoring class among those that the decision rule allows.
function decide(scores, probabilities) {
  let allowed = [...scores];
  if (rule.threshold) {
    const [positive, threshold] = rule.threshold;
    allowed[positive] = probabilities[positive] >= threshold ? Infinity : -Infinity;
  } else if (rule.costs) {
    const expected = expectedCosts(probabilities);
    const maxCost = Math.min(...expected) + rule.costs[1];
    allowed = scores.map((score, code) => (expected[code] <= maxCost ? score : -Infinity));
  }
  const best = Math.max(...allowed);
  return formula.tieOrder.find((code) => allowed[code] >= best - formula.tieTolerance);
}

function predictionSet(probabilities) {
  const largest = Math.max(...probabilities);
  return outputs.filter((code) => probabilities[code] >= Math.min(rule.cutoffs[code], largest));
}

// The score on the scale of points, as in models/points.py.
function pointsOf(probabilities) {
  const { positive, offset, factor, minProbability } = model.points;
  const inFavour = Math.max(probabilities[positive], minProbability);
  const against = Math.max(sum(without(probabilities, positive)), minProbability);
  return offset - factor * Math.log(inFavour / against);
}

// The lower and upper bound, as in models/intervals/model.py.
function intervalOf(cells, prediction) {
  const { knots, widths, effects, maxLogScale, maxWidth, nonnegative } = model.intervals;
  const logScale = ([at, edges, values]) => values[binOf(cells[at], edges, BLANK_BIN)];
  const scale = Math.exp(Math.min(sum(effects.map(logScale)), maxLogScale));
  const uncapped = widths.map((side) => scale * interpolate(prediction, knots, side));
  const [below, above] = uncapped.map((width) => Math.min(width, maxWidth ?? Infinity));
  return [Math.max(prediction - below, nonnegative ? 0 : -Infinity), prediction + above];
}

function interpolate(x, knots, heights) {
  const right = knots.findIndex((knot) => knot > x);
  if (right === 0) return heights[0];
  if (right < 0) return heights.at(-1);
  const fraction = (x - knots[right - 1]) / (knots[right] - knots[right - 1]);
  return heights[right - 1] + fraction * (heights[right] - heights[right - 1]);
}
