"""Faults of layout that no page may have, in any browser, on a screen or on paper."""

PHONE = {"width": 390, "height": 844}
PAPER = {"width": 688, "height": 1017}  # A4 inside its margins, in CSS pixels

# It returns a line for each fault: text that is off the page or the chart, text that is clipped or
# must be scrolled to, and anything closed.
LAYOUT_FAULTS = """() => {
  const faults = [];
  const width = document.documentElement.clientWidth;
  const note = (fault, element) =>
    faults.push(`${fault}: <${element.localName}> ${element.textContent.trim().slice(0, 40)}`);
  if (document.documentElement.scrollWidth > width) note("scrolls sideways", document.body);
  for (const element of document.body.querySelectorAll("*")) {
    const box = element.getBoundingClientRect();
    const head = element.closest("thead");
    const isForScreenReaders = head && head.getBoundingClientRect().width <= 1;
    if (!box.width || isForScreenReaders || element.matches("input, select, textarea")) continue;
    if (element.ownerSVGElement) {
      const chart = element.ownerSVGElement.getBoundingClientRect();
      const isInside = box.left > chart.left - 2 && box.right < chart.right + 2
        && box.top > chart.top - 2 && box.bottom < chart.bottom + 2;
      if (element.localName === "text" && !isInside) note("outside its chart", element);
      continue;
    }
    if (box.left < -1 || box.right > width + 1) note("off the page", element);
    if (element.clientWidth && element.scrollWidth > element.clientWidth + 1) {
      note("wider than its box", element);
    }
    const clips = getComputedStyle(element).overflowY !== "visible";
    if (clips && element.scrollHeight > element.clientHeight + 1) note("clipped", element);
    if (element.matches("details:not([open])")) note("closed", element);
  }
  return faults;
}"""

# It returns the words of up to 20 letters that are split over two lines.
BROKEN_WORDS = """() => {
  const broken = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const word of texts.currentNode.data.matchAll(/\\b[A-Za-z0-9_]{2,20}\\b/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, word.index);
      range.setEnd(texts.currentNode, word.index + word[0].length);
      const lines = new Set([...range.getClientRects()].map((box) => Math.round(box.top)));
      if (lines.size > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def layout_faults(page):
    """Of a Playwright page, as it is laid out now."""
    return page.evaluate(LAYOUT_FAULTS) + page.evaluate(BROKEN_WORDS)


def faults_on_a_phone(page):
    page.emulate_media(media="screen")
    page.set_viewport_size(PHONE)
    return layout_faults(page)


def faults_on_paper(page):
    page.emulate_media(media="print")
    page.set_viewport_size(PAPER)
    return layout_faults(page)
