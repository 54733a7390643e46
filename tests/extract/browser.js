// Writes to the <pre> what is legible of each of job.pages. See browser.py.

const FAR_RIGHT = 3000;
const paint = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

function rgba(color) {
  const plain = /^rgba?\((.*)\)$/.exec(color);
  if (plain) return [...plain[1].split(",").map(Number), 1].slice(0, 4);
  paint.clearRect(0, 0, 1, 1);
  paint.fillStyle = color;
  paint.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = paint.getImageData(0, 0, 1, 1).data;
  return [red, green, blue, alpha / 255];
}

function over(color, opacity, backdrop) {
  const share = color[3] * opacity;
  return backdrop.map((level, at) => Math.round(share * color[at] + (1 - share) * level));
}

function standsOut(ink, backdrop) {
  const linear = (level) => (level <= 10 ? level / 255 / 12.92 : ((level / 255 + 0.055) / 1.055) ** 2.4);
  const [one, other] = [ink, backdrop].map(([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b));
  const contrast = (Math.max(one, other) + 0.05) / (Math.min(one, other) + 0.05);
  return contrast >= job.leastContrast || ink.some((level, at) => Math.abs(level - backdrop[at]) >= job.leastDifference);
}

// The text's ancestors, outermost first, each with its computed style.
function ancestors(text, view) {
  const found = [];
  for (let element = text.parentElement; element; element = element.parentElement) {
    found.unshift([element, view.getComputedStyle(element)]);
  }
  return found;
}

function hasContrast(chain) {
  let opacity = 1;
  let backdrop = [255, 255, 255]; // null where it is a picture
  let showsBackdrop = false;
  for (const [, style] of chain) {
    if (style.display === "contents") continue;
    opacity *= Number(style.opacity) * Number(/opacity\((.*?)\)/.exec(style.filter)?.[1] ?? 1);
    const color = rgba(style.backgroundColor);
    const hasImage = style.backgroundImage !== "none";
    if (style.visibility !== "visible" || !(hasImage || color[3])) continue;
    if (style.backgroundClip === "text") showsBackdrop = true;
    else if (hasImage) backdrop = null;
    else if (backdrop || color[3] * opacity === 1) backdrop = over(color, opacity, backdrop ?? [0, 0, 0]);
  }
  const [element, style] = chain.at(-1);
  const ink = rgba(style.webkitTextFillColor);
  const isOutlined = style.textShadow !== "none" || parseFloat(style.webkitTextStrokeWidth) > 0;
  if (opacity < 0.05) return false;
  if (isOutlined || showsBackdrop || element.closest("svg, math")) return true;
  return backdrop ? standsOut(over(ink, opacity, backdrop), backdrop) : ink[3] * opacity >= 0.05;
}

// The rectangle outside which the ancestors cut text off.
function visibleArea(chain) {
  const area = { left: 0, top: 0, right: FAR_RIGHT, bottom: Infinity };
  const cut = (left, top, right, bottom) => {
    [area.left, area.top] = [Math.max(area.left, left), Math.max(area.top, top)];
    [area.right, area.bottom] = [Math.min(area.right, right), Math.min(area.bottom, bottom)];
  };
  let position = "static"; // of the box that is being held
  for (const [element, style] of chain.slice(2).reverse()) {
    if (style.display === "contents") continue;
    const box = element.getBoundingClientRect();
    const holds = position !== "fixed" && (position !== "absolute" || style.position !== "static");
    const canCut = style.display !== "inline" && !/^table-(row|header|footer)/.test(style.display);
    const canScroll = /auto|scroll/.test(style.overflow) && Math.min(box.width, box.height) >= job.leastPixels;
    if (holds && canCut && style.overflow !== "visible" && !canScroll) cut(box.left, box.top, box.right, box.bottom);
    if (holds) position = style.position;
    if (style.clip !== "auto" && /absolute|fixed/.test(style.position)) {
      const [top, right, bottom, left] = style.clip.slice("rect(".length).split(",").map(parseFloat);
      const far = (edge) => (Number.isNaN(edge) ? Infinity : edge);
      cut(box.left + (left || 0), box.top + (top || 0), box.left + far(right), box.top + far(bottom));
    }
    if (/^(inset\((50|100)%\)|circle\(0(px|%))/.test(style.clipPath)) cut(0, 0, 0, 0);
  }
  return area;
}

function isLegible(text, view) {
  const chain = ancestors(text, view);
  const style = chain.at(-1)[1];
  const box = chain.findLast(([, each]) => each.display !== "contents")[0];
  const isFolded = chain.some(([element, each], at) => {
    const child = chain[at + 1]?.[0];
    const isClosed = element.localName === "details" && !element.open;
    const skipsContent = each.contentVisibility === "hidden" && !/^(inline|contents|table.*)$/.test(each.display);
    return skipsContent || (isClosed && child !== element.querySelector(":scope > summary"));
  });
  if (isFolded || style.visibility !== "visible" || !box.checkVisibility() || !hasContrast(chain)) return false;
  const range = view.document.createRange();
  range.selectNodeContents(text);
  // A control's text has no rectangles of its own.
  const rectangles = box.localName === "textarea" ? box.getClientRects() : range.getClientRects();
  const area = visibleArea(chain);
  return [...rectangles].some((line) => {
    const width = Math.min(line.right, area.right) - Math.max(line.left, area.left);
    const height = Math.min(line.bottom, area.bottom) - Math.max(line.top, area.top);
    return width >= 1 && height >= job.leastPixels && parseFloat(style.fontSize) >= job.leastPixels;
  });
}

function shownText(page) {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-same-origin";
  frame.style.border = "none";
  document.body.append(frame);
  const view = frame.contentWindow;
  view.document.write(page);
  view.document.close();
  const texts = [];
  const walker = view.document.createTreeWalker(view.document, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) texts.push(walker.currentNode);
  const legible = new Set();
  for (const [width, height] of job.screens) {
    [frame.width, frame.height] = [width, height];
    frame.getBoundingClientRect();
    for (const text of texts) if (text.data.trim() && !legible.has(text) && isLegible(text, view)) legible.add(text);
  }
  frame.remove();
  return texts.map((text) => (legible.has(text) || !text.data.trim() ? text.data : " ")).join("");
}

document.querySelector("pre").textContent = JSON.stringify(job.pages.map(shownText));
document.querySelector("script").remove();
