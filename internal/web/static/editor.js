import { api, attempt, byId, element, note } from "./common.js";

function setUp(form, text, lines, verdict) {
  const { name, file } = form.dataset;
  let saved = text.value;
  let findings = [];
  let timer;

  // Behind the text lies an unseen copy of each line, so that its findings stand beside it.
  function draw() {
    const all = text.value.split("\n");
    const byLine = Map.groupBy(findings.filter((f) => f.file === file), (f) => Math.min(f.line, all.length));
    lines.replaceChildren(...all.map((line, i) => {
      const own = byLine.get(i + 1) ?? [];
      const className = own.some((f) => f.kind !== "ignored") ? "grave" : own.length ? "warning" : "";
      return element("div", { className }, element("span", {}, line), element("em", {}, own.map((f) => f.message).join(" · ")));
    }));
  }

  function goTo(line) {
    const start = text.value.split("\n", line - 1).reduce((length, before) => length + before.length + 1, 0);
    text.focus();
    text.setSelectionRange(start, start);
  }

  function show(answer, ifFine) {
    findings = answer.findings;
    draw();
    verdict.replaceChildren(...findings.map((f) => {
      const shown = note(f.kind === "ignored" ? "warning" : "grave", f.message);
      const place = f.file === file
        ? element("button", { type: "button", className: "link", onclick: () => goTo(f.line) }, `Line ${f.line}:`)
        : element("strong", {}, `${f.file}, line ${f.line}:`);
      shown.firstChild.prepend(place, " ");
      return shown;
    }));
    if (answer.runs && ifFine) verdict.append(note("good", ifFine));
  }

  const body = () => ({ text: text.value, version: form.dataset.version });

  async function check() {
    const sent = body();
    const answer = await api("POST", `params/${name}/check`, sent).catch((error) => error);
    if (sent.text !== text.value || sent.version !== form.dataset.version) return;
    if (answer instanceof Error) verdict.replaceChildren(note("grave", answer.message));
    else show(answer, text.value !== saved && "The text passes the checks. It is not saved yet.");
  }

  text.addEventListener("input", () => {
    draw();
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  });
  text.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey) || text.readOnly) return;
    event.preventDefault();
    form.requestSubmit(form.querySelector("[value=save]"));
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    clearTimeout(timer);
    attempt(event.submitter, verdict, async () => {
      const sent = body();
      const answer = await api("PUT", `params/${name}`, sent);
      show(answer, "Saved. A running process takes it in at its next start.");
      if (!answer.runs) return verdict.append(note("grave", "Nothing is saved, since no process could start by this text."));
      [saved, form.dataset.version] = [sent.text, answer.version];
      if (event.submitter.value !== "restart") return;
      await api("POST", `groups/${name}/restart`).catch((error) => Promise.reject(new Error(`The file is saved. ${error.message}`)));
      location.assign(`/groups/${name}`);
    });
  });
  addEventListener("beforeunload", (event) => text.value !== saved && event.preventDefault());

  draw();
  if (!text.readOnly) check();
}

if (byId("editor")) setUp(byId("editor"), byId("text"), byId("lines"), byId("verdict"));
