// The flags of monitor/flags.py that a model with no training rows raises, in the same order.
const limits = model.limits;

function flagsOf(cells, outcome) {
  const flags = [];
  const raise = (name, reason, column) => flags.push({ name, reason, column });
  const eachCell = (test) => cells.forEach((cell, at) => test(model.columns[at], cell));
  const present = cells.map((cell, at) => (isLater(model.columns[at], cell) ? BLANK : cell));

  present.forEach((cell, at) => {
    const column = model.columns[at];
    if (!isOutside(cell, limits.plausible[at])) return;
    const [low, high] = column.range.map((end) => cellText(column, numberCell(end)));
    const value = cellText(column, cell);
    raise("out_of_range", say("outOfRange", { column: column.name, value, low, high }), column);
  });
  eachCell((column, cell) => {
    if (cell.kind !== "unseen" || column.isOpenEnded) return;
    const values = { column: column.name, value: words.anotherValue };
    raise("unseen_category", say("unseenCategory", values), column);
  });
  eachCell((column, cell) => {
    if (cell.kind === "unreadable") {
      raise("unexpected_blank", say("notANumber", { column: column.name }), column);
    } else if (cell.kind === "blank" && column.isComplete) {
      const reason = say("unexpectedBlank", { column: column.name });
      flags.push({ name: "unexpected_blank", reason, column, isEmptyField: true });
    }
  });
  const strays = (ranges) => ranges.some((range, at) => isOutside(present[at], range));
  if (limits.byStratum.every(strays)) raise("far_from_training", words.farFromTraining);
  // A column of one level is a tick box, where a blank is an answer.
  const counts = (cell, at) => !isBlank(cell) && model.columns[at].levels?.length !== 1;
  if (cells.filter(counts).length < limits.minFilledCells) raise("mostly_blank", words.mostlyBlank);
  if (!isRegression && isCloseCall(outcome.probabilities)) raise("close_call", words.closeCall);
  if (outcome.noClassFits) raise("no_class_fits", words.noClassFits);
  return flags;
}

// Whether a time stamp is only later than training's, as a new row's is.
function isLater(column, cell) {
  if (cell.kind !== "number" || column.horizon === null) return false;
  return cell.value > column.range[1] && cell.value <= column.horizon;
}

// JSON has no infinity, so an open end is null.
function isOutside(cell, range) {
  if (cell.kind !== "number") return false;
  const [low, high] = range;
  return cell.value < (low ?? -Infinity) || cell.value > (high ?? Infinity);
}

function isCloseCall(probabilities) {
  const ratio = limits.closeRatio;
  const hasRival = (shares) => {
    const largest = Math.max(...shares);
    return shares.filter((share) => share >= ratio * largest).length > 1;
  };
  if (rule.threshold) {
    const [positive, threshold] = rule.threshold;
    const inFavour = probabilities[positive] * (1 - threshold);
    const against = (1 - probabilities[positive]) * threshold;
    if (inFavour > 0 && hasRival([inFavour, against])) return true;
    return inFavour < against && hasRival(without(probabilities, positive));
  }
  if (!rule.costs) return hasRival(probabilities);
  const expected = expectedCosts(probabilities);
  const least = Math.min(...expected);
  return expected.filter((cost) => ratio * cost <= least).length > 1;
}
