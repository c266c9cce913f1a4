// What the site's pages do in the browser: typeset and fit equations, and enlarge figures.

const SMALLEST = 0.8; // an equation shrinks to this share of its size, and is then broken into lines
const ENLARGEMENT = 1.6; // the most that a figure is stretched beyond its own pixels
const SHORT_FORMULA = 80; // characters, as typeset: a longer one must be free to break on a phone

function typeset(span) {
  const displayMode = span.classList.contains("display");
  katex.render(span.textContent, span, { displayMode, throwOnError: false, strict: false });
}

// How many times wider than its box is the widest piece of an equation that cannot be broken?
function excess(box) {
  return box.scrollWidth / box.clientWidth;
}

function fit(box) {
  box.style.fontSize = "";
  box.classList.remove("tag-below", "broken");
  if (excess(box) > 1) box.classList.add("tag-below");
  if (excess(box) > 1 / SMALLEST) box.classList.add("broken");
  if (excess(box) > 1) box.style.fontSize = `${Math.max(SMALLEST, 0.98 / excess(box))}em`;
}

function keepFitted(box) {
  let width = 0; // it is also 0 inside a closed answer
  new ResizeObserver(() => {
    if (box.clientWidth === width) return;
    width = box.clientWidth;
    requestAnimationFrame(() => fit(box));
  }).observe(box);
  document.fonts.addEventListener("loadingdone", () => fit(box));
}

// Show a figure at no less than its own size. On a phone that overflows, and can be dragged about.
function enlarge(image) {
  const dialog = document.createElement("dialog");
  dialog.className = "enlarged";
  dialog.innerHTML = '<button class="btn btn-dark" autofocus>Close</button><img>';
  const { naturalWidth: width, naturalHeight: height } = image;
  const fills = Math.min(innerWidth / width, innerHeight / height, ENLARGEMENT);
  const shown = Math.max(width, fills * width, 1.3 * image.clientWidth);
  Object.assign(dialog.lastChild, { src: image.src, alt: image.alt, width: shown });
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

// Keep a full stop or a comma on the line of the short formula that it follows.
function bindPunctuation(span) {
  const after = span.nextSibling;
  if (after?.nodeType !== Node.TEXT_NODE || !/^[.,;:?)]/.test(after.data)) return;
  if (span.textContent.length > SHORT_FORMULA) return;
  after.splitText(1);
  const both = Object.assign(document.createElement("span"), { className: "unbroken" });
  span.replaceWith(both);
  both.append(span, after);
}

// Output that is lined up with spaces is a table: it scrolls, where a message wraps.
function keepColumns(output) {
  output.classList.toggle("columns", /\S {2,}\S|^ {2,}\S/m.test(output.textContent));
}

function number(link) {
  const digits = link.pathname.match(/\/(\d\d)_\w+(\.html)?$/);
  if (digits) link.dataset.number = `${Number(digits[1])}.`;
}

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("#quarto-sidebar a.sidebar-link[href]").forEach(number);
  if (window.katex) document.querySelectorAll("span.math").forEach(typeset);
  document.querySelectorAll("main :is(p, li) > span.math.inline").forEach(bindPunctuation);
  document.querySelectorAll(".cell-output pre").forEach(keepColumns);
  document.querySelectorAll("main span.math.display").forEach(keepFitted);
  for (const image of document.querySelectorAll("main img")) {
    image.tabIndex = 0;
    image.addEventListener("click", () => enlarge(image));
    image.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault(); // or the same key would press the Close button
      enlarge(image);
    });
  }
});
