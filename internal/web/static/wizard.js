import { api, attempt, byId, element, note } from "./common.js";

const steps = ["connect", "choose", "check"];

// schemas holds, for each one's name, its own checkbox and those of its tables.
let schemas = new Map();
let listed;

function go(step) {
  steps.forEach((id, i) => {
    byId(id).hidden = id !== step;
    document.querySelectorAll(".steps li")[i].ariaCurrent = id === step ? "step" : null;
  });
  byId(step).querySelector("h2").focus();
}

const connection = (id) => ({ address: byId(id).value, password: byId(`${id}-password`).value });

const offer = (id) =>
  api("POST", "databases/tables", connection(id)).catch((error) => Promise.reject(new Error(`The ${id}: ${error.message}`)));

function listTables(source, target) {
  const key = ({ table }) => JSON.stringify(table);
  const onTarget = new Set(target.tables.map(key));
  const box = () => element("input", { type: "checkbox", checked: true });
  const choice = (input, ...label) => element("label", { className: "choice" }, input, element("span", {}, ...label));
  schemas = new Map();
  byId("tables").replaceChildren(...[...Map.groupBy(source.tables, (t) => t.table.schema)].map(([schema, tables]) => {
    const [whole, own] = [box(), tables.map((t) => ({ name: t.table, box: box() }))];
    schemas.set(schema, { whole, own });
    whole.onchange = () => own.forEach((t) => (t.box.checked = whole.checked));
    const rows = own.map((t, i) => {
      t.box.onchange = () => {
        whole.checked = own.every((other) => other.box.checked);
        whole.indeterminate = !whole.checked && own.some((other) => other.box.checked);
      };
      const remarks = [!onTarget.has(key(tables[i])) && "not on the target", !tables[i].enough && "will log whole rows"];
      return choice(t.box, t.name.table, " ", element("small", {}, remarks.filter(Boolean).join(", ")));
    });
    return element("fieldset", {}, element("legend", {}, choice(whole, `All of ${schema}`)), ...rows);
  }));
  byId("route").textContent = `From ${source.database} on ${source.server}, to ${target.database} on ${target.server}.`;
  for (const radio of byId("plugins").elements) {
    radio.parentElement.hidden = !source.plugins.includes(radio.value);
    radio.checked = radio.value === source.plugins[0];
  }
}

function pipeline() {
  const [whole, partly] = [true, false].map((is) => [...schemas].filter(([, s]) => s.whole.checked === is));
  return {
    name: byId("name").value, source: connection("source"), target: connection("target"),
    schemas: whole.map(([name]) => name),
    tables: partly.flatMap(([, s]) => s.own.filter((t) => t.box.checked).map((t) => t.name)),
    plugin: byId("choose").elements.plugin.value, load: byId("load").checked, ddl: byId("ddl").checked,
  };
}

async function connect() {
  const [source, target] = [await offer("source"), await offer("target")];
  if (source.tables.length === 0) throw new Error(`The source, ${source.database}, has no table: is it the right database?`);
  // Coming back to change the name keeps the choices.
  if (listed !== (listed = JSON.stringify([source, target]))) listTables(source, target);
  go("choose");
}

async function validate() {
  const plan = await api("POST", "pipelines/check", pipeline());
  byId("findings").replaceChildren(...plan.findings.map((f) =>
    note(f.warning ? "warning" : "grave", `${f.warning ? "Warning" : "Error"}: ${f.message}`, ...(f.sql ? [element("pre", {}, `${f.sql};`)] : []))));
  byId("create").disabled = plan.findings.some((f) => !f.warning);
  if (!byId("create").disabled) byId("findings").append(note("good", "Both databases are ready."));
  byId("files").replaceChildren(...plan.files.flatMap((f) => [element("h3", {}, f.file), element("pre", { className: "file" }, f.text)]));
  go("check");
}

async function create() {
  const plan = await api("POST", "pipelines", pipeline());
  // From here on the pipeline exists, and the first page tells of a group that cannot start.
  for (const group of [plan.extract, plan.replicat]) await api("POST", `groups/${group}/start`).catch(() => {});
  location.assign("/");
}

byId("wizard")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const work = event.target.id === "connect" ? connect : event.submitter.value === "create" ? create : validate;
  attempt(event.submitter, event.target.querySelector(".outcome"), work);
});
for (const button of document.querySelectorAll("[data-back]")) button.onclick = () => go(button.dataset.back);
