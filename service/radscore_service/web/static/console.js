// Keeps a page up to date, and asks before grave changes. Every page also works without it.

const REFRESH_MS = 2000;
const TYPING_MS = 200;
const main = document.querySelector("main");
// Each live part as the server last sent it.
const sent = new Map([...main.querySelectorAll("[data-live]")].map((it) => [it.id, it.outerHTML]));
let latest = 0;

function isInUse(part) {
  const choosing = part.contains(document.activeElement) && document.activeElement.matches("input, select");
  return choosing || part.querySelector("[data-edited], details[open]");
}

function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement.outerHTML : null;
  sent.set(fresh.id, fresh.outerHTML);
  part.replaceWith(fresh);
  [...fresh.querySelectorAll("a, button")].find((it) => it.outerHTML === focused)?.focus({ preventScroll: true });
}

function show(page) {
  // What was typed for one patient must not stay under another's name.
  const [was, now] = [document, page].map((it) => it.querySelector("[data-patient]")?.dataset.patient);
  for (const fresh of page.querySelectorAll("[data-live]")) {
    const part = document.getElementById(fresh.id);
    if (fresh.outerHTML !== sent.get(fresh.id) && (was !== now || !isInUse(part))) replace(part, fresh);
  }
}

async function refresh() {
  const number = ++latest;
  let answered = false;
  try {
    const options = { headers: { "X-Radscore-Refresh": "1" }, signal: AbortSignal.timeout(15000) };
    const response = await fetch(main.dataset.source, options);
    // The session has ended, so the patients leave the screen.
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && number === latest) show(page);
    answered = response.ok;
  } catch {
    // The notice says so.
  }
  document.getElementById("offline").hidden = answered;
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

if (main.dataset.source) setTimeout(keepFresh, REFRESH_MS / 2);

const search = document.getElementById("search");
let typing;
search?.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    main.dataset.source = `/?${new URLSearchParams(new FormData(search))}`;
    history.replaceState(null, "", main.dataset.source);
    refresh();
  }, TYPING_MS);
});

document.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-edited", true));

document.addEventListener("submit", (event) => {
  const form = event.target;
  const repeated = event.timeStamp - form.submittedAt < 2000;
  if (repeated || (form.dataset.confirm && !confirm(form.dataset.confirm))) event.preventDefault();
  else form.submittedAt = event.timeStamp;
});

// So that loading the page again neither repeats a change nor announces it anew.
const address = new URL(location);
address.searchParams.delete("done");
history.replaceState(null, "", main.dataset.source || address);
