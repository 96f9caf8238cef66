// The API's reference, from its OpenAPI document.

import { $, api, h } from "./dom.js";

const { paths, components } = await api("/openapi.json");

/** A schema written as a TypeScript type. */
function shape(schema, indent = "") {
  if (schema.$ref) return shape(components.schemas[schema.$ref.split("/").pop()], indent);
  if (schema.anyOf) return schema.anyOf.map((each) => shape(each, indent)).join(" | ");
  if (schema.items) return `${shape(schema.items, indent)}[]`;
  if (schema.additionalProperties?.type) return `{ [name]: ${shape(schema.additionalProperties)} }`;
  if (!schema.properties) return schema.format === "binary" ? "file" : schema.type ?? "object";
  const fields = Object.entries(schema.properties).map(([name, each]) => `${indent}  ${name}: ${shape(each, `${indent}  `)}`);
  return `{\n${fields.join("\n")}\n${indent}}`;
}

const bodies = (title, content = {}) =>
  Object.entries(content).map(([type, { schema }]) => h("div", {}, h("h3", {}, `${title} (${type})`), h("pre", {}, shape(schema))));

for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description = "", parameters = [], requestBody, responses }] of Object.entries(methods)) {
    $("#operations").append(h("section", { className: "card" },
      h("h2", {}, h("span", { className: "badge" }, method.toUpperCase()), ` ${path}`),
      h("p", {}, description.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part))),
      parameters.map((each) => h("code", {}, `${each.name}: ${shape(each.schema)} (in the ${each.in})`)),
      bodies("Takes", requestBody?.content),
      bodies("Answers", responses[200].content)));
  }
}
