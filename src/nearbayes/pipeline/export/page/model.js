// From a row of cells to its answer. The arithmetic is that of models/formula.py.
const UNKNOWN_BIN = 0;
const BLANK_BIN = 1;
const FIRST_BIN = 2;

const formula = model.formula;
const rule = model.rule;
const isRegression = model.classes.length === 0;
const outputs = [...formula.baseline.keys()];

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
  const isKnown = (_, column) => bins[column] !== UNKNOWN_BIN;
  const shrinkage = Math.exp(sum(formula.logShrinkage.filter((_, at) => !isKnown(_, at))));
  const backoff = (1 - shrinkage) / (1 + sum(formula.redundancies.filter(isKnown)));
  return { cells, bins, shrinkage, backoff };
}

// A summand adds to the scores through `add(columns, values, scale)`, once for each of its terms.
function tableSummand([columns, runs, values]) {
  const addTo = (row, add) => {
    const offsets = runs.map(([ends, byRun], axis) => byRun[countBelow(ends, row.bins[columns[axis]])]);
    const index = sum(offsets);
    const scale = row.shrinkage / formula.pointsPerUnit;
    add(columns, values[index], scale);
    if (columns.length < 3) return;
    // A table of three columns includes its three pairs, which are terms of their own.
    for (const axis of columns.keys()) {
      const pair = values[index - offsets[axis]];
      add(without(columns, axis), pair, scale);
      add(columns, pair, -scale);
    }
  };
  return { columns, addTo };
}

function marginalSummand([column, values]) {
  const addTo = (row, add) => add([column], values[row.bins[column]], row.backoff / formula.pointsPerUnit);
  return { columns: [column], addTo };
}

function densitySummand(column, logDensities) {
  const addTo = (row, add) => {
    const bin = row.bins[column];
    if (bin >= FIRST_BIN) add([column], logDensities(row.cells[column].value, bin), row.shrinkage);
  };
  return { columns: [column], addTo, isContinuous: true };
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
  const add = (_, values, scale) => values.forEach((value, at) => (scores[at] += scale * value));
  for (const summand of some) summand.addTo(row, add);
  return scores;
}

// Each column's or interaction's contribution to the scores.
function termsOf(row) {
  const terms = new Map();
  const add = (columns, values, scale) => {
    const before = terms.get(`${columns}`)?.scores ?? outputs.map(() => 0);
    terms.set(`${columns}`, { columns, scores: addScaled(before, values, scale) });
  };
  for (const summand of summands) summand.addTo(row, add);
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
  return outputs.map((predicted) => sum(probabilities.map((p, code) => p * costs[code][predicted])));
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
  const { knots, widths, effects, maxLogScale, nonnegative } = model.intervals;
  const logScales = effects.map(([at, edges, values]) => values[binOf(cells[at], edges, BLANK_BIN)]);
  const scale = Math.exp(Math.min(sum(logScales), maxLogScale));
  const [below, above] = widths.map((side) => scale * interpolate(prediction, knots, side));
  return [Math.max(prediction - below, nonnegative ? 0 : -Infinity), prediction + above];
}

function interpolate(x, knots, heights) {
  const right = knots.findIndex((knot) => knot > x);
  if (right === 0) return heights[0];
  if (right < 0) return heights.at(-1);
  const fraction = (x - knots[right - 1]) / (knots[right] - knots[right - 1]);
  return heights[right - 1] + fraction * (heights[right] - heights[right - 1]);
}
