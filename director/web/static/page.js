// A live screen asks for its own address as a stream, and takes over each new drawing of itself.
"use strict";

const main = document.querySelector("main");
const offline = document.getElementById("offline");
// The folds that the person has opened or closed, which stay as they left them.
const chosen = new WeakSet();
let stream = null;

// Changes only what differs, so that focus, selection and scrolling survive.
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    // A step that has been shown running stays open, so that nothing moves under the reader.
    if (name === "open" && (chosen.has(node) || node.open)) continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  // Measuring lays the whole page out, so only output is measured.
  const following = node.matches(".output") && node.scrollHeight - node.scrollTop - node.clientHeight < 8;
  let child = node.firstChild;
  for (const wanted of [...fresh.childNodes]) {
    const kept = wanted.id && child?.id !== wanted.id && node.querySelector(`:scope > #${CSS.escape(wanted.id)}`);
    while (kept && child && child !== kept) child = removed(child);
    if (child && child.nodeName === wanted.nodeName && child.id === wanted.id) {
      update(child, wanted);
      child = child.nextSibling;
    } else {
      node.insertBefore(wanted, child);
      if (wanted.nodeType === Node.ELEMENT_NODE) showEnds(wanted);
    }
  }
  while (child) child = removed(child);
  if (following) node.scrollTop = node.scrollHeight;
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function showEnds(within) {
  for (const output of [within, ...within.querySelectorAll(".output")]) {
    if (output.matches(".output")) output.scrollTop = output.scrollHeight;
  }
}

// A browser keeps few connections to one server, so a hidden tab gives up its own.
function follow() {
  stream?.close();
  if (document.hidden || !main.hasAttribute("data-live")) return;
  stream = new EventSource(location.href);
  stream.onopen = () => (offline.hidden = true);
  stream.onerror = () => (offline.hidden = false);
  stream.onmessage = (message) => {
    const page = new DOMParser().parseFromString(message.data, "text/html");
    document.title = page.title;
    update(main, page.querySelector("main"));
    if (!main.hasAttribute("data-live")) stream.close();
  };
}

main.addEventListener("click", (event) => {
  const summary = event.target.closest("summary");
  if (summary) chosen.add(summary.parentNode);
});
document.addEventListener("visibilitychange", follow);
showEnds(main);
follow();
