// Selecting an answer's words, by mouse or by keyboard.
const JUMP = 10;

// The range of each word, mark and emoji. The browser also knows the words of scripts without spaces.
function wordsOf(answer) {
  const words = [];
  let start = 0;
  for (const { segment } of new Intl.Segmenter(undefined, { granularity: "word" }).segment(answer)) {
    const end = start + Array.from(segment).length;
    if (segment.trim()) words.push({ start, end });
    start = end;
  }
  return words;
}

// Only these pieces are the answer's own text. Types and evidence stand between them.
function piecesOf(text) {
  return Array.from(text.querySelectorAll("[data-start]"), piece => {
    const node = piece.firstChild, start = Number(piece.dataset.start);
    return { node, start, end: start + Array.from(node.data).length };
  });
}

// The selected part of an answer, widened to whole words, or null if none of it is selected.
function selectedWords(text, answer) {
  if (getSelection().isCollapsed) return null;
  const range = getSelection().getRangeAt(0);
  const parts = piecesOf(text).filter(({ node }) => range.intersectsNode(node)).map(({ node, start, end }) => {
    const offset = units => start + Array.from(node.data.slice(0, units)).length;
    return {
      start: node === range.startContainer ? offset(range.startOffset) : start,
      end: node === range.endContainer ? offset(range.endOffset) : end,
    };
  }).filter(part => part.start < part.end);
  if (!parts.length) return null;
  const words = wordsOf(answer).filter(word => word.start < parts.at(-1).end && parts[0].start < word.end);
  return words.length ? { start: words[0].start, end: words.at(-1).end } : null;
}

function select(text, start, end) {
  const pieces = piecesOf(text), first = holding(pieces, start), last = holding(pieces, end - 1);
  const units = (piece, offset) => Array.from(piece.node.data).slice(0, offset - piece.start).join("").length;
  getSelection().setBaseAndExtent(first.node, units(first, start), last.node, units(last, end));
  const { top, bottom } = getSelection().getRangeAt(0).getBoundingClientRect();
  if (top < $("toolbar").getBoundingClientRect().bottom || top < 0 || bottom > innerHeight) {
    scrollBy(0, top - innerHeight / 2);
  }
}

// Move a selection over the words with the arrow keys, for as long as the text has the focus.
// Enter calls `mark`, and Escape `cancel`.
function selectByKeys(text, answer, mark, cancel) {
  const words = wordsOf(answer);
  const forward = getComputedStyle(text).direction === "rtl" ? -1 : 1;
  const steps = {
    ArrowRight: forward, ArrowLeft: -forward, ArrowDown: JUMP, ArrowUp: -JUMP, End: words.length, Home: -words.length,
  };
  let anchor = 0, cursor = 0;
  const show = () => {
    select(text, words[Math.min(anchor, cursor)].start, words[Math.max(anchor, cursor)].end);
    $("spoken").textContent = getSelection().toString();
  };
  text.onkeydown = event => {
    if (event.target !== text) return;
    if (event.key in steps) {
      cursor = Math.max(0, Math.min(words.length - 1, cursor + steps[event.key]));
      if (!event.shiftKey) anchor = cursor;
      show();
    } else if (event.key === "Enter") {
      mark();
    } else if (event.key === "Escape") {
      cancel();
    } else {
      return;
    }
    event.preventDefault();
  };
  text.tabIndex = -1;
  text.focus();
  show();
}
