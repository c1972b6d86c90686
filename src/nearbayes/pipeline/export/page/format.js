// Figures and sentences, written as the commands write them.
const MAX_EXACT_NUMBER_LENGTH = 13;

const words = model.words;

// A translated sentence with its values filled in.
function say(name, values = {}) {
  return words[name].replace(/\{(\w+)\}/g, (_, key) => values[key]);
}

function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  return probability >= 0.9995 && probability < 1 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

// Log odds or points.
function signedFigure(figure) {
  if (Number.isNaN(figure)) return "-";
  const size = Math.abs(figure);
  const sign = figure <= -0.005 ? "-" : "+";
  if (size > -formula.ruledOut) return `${sign}∞`;
  return sign + (size < 1e6 ? size.toFixed(2) : size.toExponential(2));
}

// A number in the target's units, with the decimals that give `like` four significant digits.
function amount(value, like, signed = false) {
  const size = Math.abs(like || value);
  const exponent = size ? Number(size.toExponential(3).split("e")[1]) : 3;
  const isExtreme = exponent < -6 || exponent >= 15 || Math.abs(value) >= 1e15;
  const decimals = Math.min(Math.max(0, 3 - exponent), 9);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  const plain = Math.abs(value).toLocaleString("en", digits);
  const text = value && isExtreme ? Math.abs(value).toExponential(3) : plain;
  if (value < 0 && /[1-9]/.test(text)) return `-${text}`;
  return signed ? `+${text}` : text;
}

// The `like` with which amounts of this size show three digits of a difference among them.
function precisionFor(signedSize, difference) {
  const size = Math.abs(signedSize);
  if (!(difference > 1e-9 * size)) return size;
  return size > difference ? Math.min(size, 10 * difference) : difference;
}

function cellText(column, cell) {
  if (isBlank(cell)) return words.blank;
  if (cell.kind === "unseen") return words.anotherValue;
  if (cell.kind === "level") return column.levels[cell.value];
  if (column.kind === "date") return dateText(cell.value);
  const exact = `${Number(cell.value.toPrecision(15))}`;
  const isShown = exact.length <= MAX_EXACT_NUMBER_LENGTH || Math.abs(cell.value) >= 1e6;
  const text = isShown ? exact : `${Number(cell.value.toPrecision(6))}`;
  return text.replace(".", column.notation ?? ".");
}
