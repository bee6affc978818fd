// Rows are kept as text, and only those in view become elements, so that 10,000 open as fast as 100.
(() => {
  const MOST_PRINTED = 1000;
  const [cards, more, finder, query, kind, pager, previous, next, all, showing] =
    "cards more finder query kind pager previous next all showing".split(" ").map((id) => document.getElementById(id));
  const pageSize = Number(cards.dataset.page);
  // Users' text is escaped, so every "<" here opens one of the report's own tags.
  const rows = (cards.innerHTML + more.textContent).split(/(?=<article )/).slice(1).map((html) => ({ html }));
  let matches = rows, start = 0, size = pageSize;

  const ENTITIES = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&#34;": '"', "&#39;": "'", "&nbsp;": " " };
  const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replace(/\s+/g, " ").trim();
  const plain = (html) => folded(html.replace(/<[^>]*>/g, " ").replace(/&#?\w+;/g, (entity) => ENTITIES[entity] ?? entity));
  const nameOf = (row) => (row.name ??= plain(row.html.slice(row.html.indexOf("<bdi>"), row.html.indexOf("</bdi>"))));
  const textOf = (row) => (row.text ??= plain(row.html));
  const classesOf = (row) => row.html.split('"', 2)[1].split(" ");
  const count = (number) => number.toLocaleString("en");

  function show(from = start, length = size) {
    const shown = matches.slice(from, from + length);
    cards.innerHTML = shown.map((row) => row.html).join("");
    const total = `${count(matches.length)} ${matches === rows ? "" : "matching "}row${matches.length === 1 ? "" : "s"}`;
    const part = shown.length < matches.length ? `${count(from + 1)} to ${count(from + shown.length)} of ` : "";
    showing.textContent = `Showing ${part}${total}${matches === rows ? "" : `, out of ${count(rows.length)}`}.`;
    pager.hidden = shown.length === matches.length;
    previous.disabled = from === 0;
    next.disabled = from + length >= matches.length;
  }

  function find() {
    const wanted = folded(query.value);
    matches = kind.value === "ew-row" ? rows : rows.filter((row) => classesOf(row).includes(kind.value));
    if (wanted) {
      // A row's own name comes first, since a name like 12 is also in many other rows' numbers.
      const closeness = (row) => (nameOf(row) === wanted ? 2 : Number(nameOf(row).includes(wanted)));
      matches = matches.filter((row) => textOf(row).includes(wanted)).sort((a, b) => closeness(b) - closeness(a));
    }
    [start, size] = [0, pageSize];
    show();
  }

  query.addEventListener("input", find);
  kind.addEventListener("change", find);
  previous.addEventListener("click", () => show((start -= size)));
  next.addEventListener("click", () => show((start += size)));
  all.addEventListener("click", () => show((start = 0), (size = matches.length)));
  addEventListener("beforeprint", () => matches.length <= MOST_PRINTED && show(0, matches.length));
  addEventListener("afterprint", () => show());
  finder.hidden = rows.length < 2;
  if (!finder.hidden) find();
})();
