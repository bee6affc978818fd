// Rows are kept as text, and only those in view become elements, so that 10,000 open as fast as 100.
(() => {
  const MOST_PRINTED = 1000;
  const the = (id) => document.getElementById(id);
  const [cards, more, finder, query, kind] = ["cards", "more", "finder", "query", "kind"].map(the);
  const pageSize = Number(cards.dataset.page);
  // The first rows join the others, so that a copy of the live page holds them all, whatever is in view.
  if (!cards.classList.contains("ew-live")) more.textContent = cards.innerHTML + more.textContent;
  cards.classList.add("ew-live");
  // Users' text is escaped, so every "<" here opens one of the report's own tags.
  const rows = more.textContent.split(/(?=<article )/).slice(1).map((html, place) => ({ html, place }));

  const LETTER = /<template>(.*)<\/template>/s;
  const hasLetters = LETTER.test(rows[0].html);
  const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'", "&nbsp;": " " };
  const folded = (text) =>
    text.normalize("NFKD").replace(/[\u0300-\u036f]|(?<=\d),(?=\d{3})/g, "").toLowerCase().replace(/[\s_-]+/g, " ").trim();
  const unescaped = (html) => html.replace(/<[^>]*>/g, " ").replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity);
  const labelOf = (row) => (row.label ??= unescaped(row.html.slice(row.html.indexOf("<bdi>"), row.html.indexOf("</bdi>"))).trim());
  const nameOf = (row) => (row.name ??= folded(labelOf(row)));
  const textOf = (row) => (row.text ??= folded(unescaped(row.html.replace(LETTER, ""))));
  const classesOf = (row) => row.html.split('"', 2)[1].split(" ");
  const shapeOf = (name) => name.replace(/\d+/g, "0");
  const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
  const noun = unescaped(rows[0].html.slice(0, rows[0].html.indexOf("<bdi>"))).trim();

  // Everything on view follows from `state`, which the browser's history keeps through Back and Forward.
  const FRESH = { query: "", kind: "ew-row", start: 0, all: false, mentions: false, alone: null };
  let state = FRESH, found = null;

  // A row's own name finds that row alone. Text shaped like a name, such as 12, never brings up row 112 unasked.
  function search() {
    const typed = state.query.trim(), wanted = folded(typed) || typed;
    const ofKind = (row) => classesOf(row).includes(state.kind);
    if (!wanted) return { rows: rows.filter(ofKind), told: "", others: 0 };
    const name = wanted.startsWith(`${folded(noun)} `) ? wanted.slice(folded(noun).length + 1) : wanted;
    const exact = rows.filter((row) => labelOf(row) === typed);
    const named = exact.length ? exact : rows.filter((row) => nameOf(row) === wanted || nameOf(row) === name);
    const isNamed = new Set(named);
    const others = rows.filter((row) => ofKind(row) && !isNamed.has(row) && textOf(row).includes(wanted));
    const likeName = /\d/.test(name) && rows.some((row) => shapeOf(nameOf(row)) === shapeOf(name));
    const told = !named.length && likeName ? `${noun} “${name === wanted ? typed : name}” is not in this report.`
      : !named.length && !others.length && state.kind === FRESH.kind ? `“${typed}” is not in this report, as a name or as text.`
      : named.length && !named.some(ofKind) ? `${noun} “${labelOf(named[0])}” is hidden by the filter.` : "";
    const held = !state.mentions && (named.length > 0 || likeName);
    return { rows: [...named.filter(ofKind), ...(held ? [] : others)], told, others: held ? others.length : 0 };
  }

  function list(from, length) {
    const shown = found.rows.slice(from, from + length), total = found.rows.length;
    cards.innerHTML = shown.map((row) => row.html).join("");
    if (hasLetters) cards.querySelectorAll(".ew-state").forEach((label, place) => {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Own page" });
      button.addEventListener("click", () => go({ alone: shown[place].place }, "pushState"));
      label.append(button);
    });
    const part = shown.length < total ? `${(from + 1).toLocaleString("en")} to ${(from + shown.length).toLocaleString("en")} of ` : "";
    const which = total === rows.length ? counted(total, "row") : `${counted(total, "matching row")}, out of ${rows.length.toLocaleString("en")}`;
    the("showing").textContent = `${found.told} ${total ? `Showing ${part}${which}.` : found.others || found.told ? "" : "No row matches."}`.trim();
    the("pager").hidden = shown.length === total;
    the("previous").disabled = from === 0;
    the("next").disabled = from + length >= total;
  }

  function render() {
    if (query.value !== state.query) query.value = state.query;
    kind.value = state.kind;
    found = search();
    list(state.start, state.all ? rows.length : pageSize);
    Object.assign(the("mentions"), { hidden: !found.others, textContent: `Show ${counted(found.others, "row")} with this text` });
    const searched = state.query.trim() !== "" || state.kind !== FRESH.kind;
    const person = !hasLetters ? null : rows[state.alone] ?? (searched && found.rows.length === 1 ? found.rows[0] : null);
    the("person").innerHTML = person?.html.match(LETTER)[1] ?? "";
    the("assumptions").hidden = !the("person").querySelector(".ew-option");
    const modes = { "ew-searched": searched, "ew-one": person !== null, "ew-alone": state.alone !== null };
    for (const [mode, on] of Object.entries(modes)) document.body.classList.toggle(mode, on);
  }

  function go(change, keep = "replaceState") {
    state = { ...state, ...change };
    // A browser may refuse this, in a sandboxed frame or after many calls. The page works without it.
    try { history[keep](state, ""); } catch {}
    render();
    if (state.alone !== null) return scrollTo(0, 0);
    const top = the("list-top").getBoundingClientRect().top;
    if (top < 0 || top > innerHeight / 2) the("list-top").scrollIntoView();
  }

  function restore() {
    // A link inside the page makes an entry with no state of its own, and leaves the list as it is.
    state = history.state ?? { ...state, alone: null };
    try { history.replaceState(state, ""); } catch {}
    render();
  }

  function save() {
    const page = document.implementation.createHTMLDocument(`${noun} ${labelOf(rows[state.alone])}`);
    page.documentElement.lang = the("letter").lang;
    page.head.prepend(...[...document.querySelectorAll("meta[charset], meta[name=viewport], #letter-style")].map((part) => part.cloneNode(true)));
    page.body.append(the("letter").cloneNode(true));
    const address = URL.createObjectURL(new Blob([`<!DOCTYPE html>\n${page.documentElement.outerHTML}`], { type: "text/html" }));
    Object.assign(document.createElement("a"), { href: address, download: `${page.title}.html` }).click();
  }

  const find = () => go({ ...FRESH, query: query.value, kind: kind.value });
  query.addEventListener("input", find);
  kind.addEventListener("change", find);
  const clicks = {
    previous: () => go({ start: state.start - pageSize }),
    next: () => go({ start: state.start + pageSize }),
    all: () => go({ start: 0, all: true }),
    mentions: () => go({ mentions: true }),
    back: () => (history.state?.alone === state.alone ? history.back() : go({ alone: null })),
    print: () => print(),
    save,
  };
  for (const [id, act] of Object.entries(clicks)) the(id).addEventListener("click", act);
  addEventListener("popstate", restore);
  addEventListener("beforeprint", () => found.rows.length <= MOST_PRINTED && list(0, MOST_PRINTED));
  addEventListener("afterprint", render);
  finder.hidden = rows.length < 2;
  restore();
})();
