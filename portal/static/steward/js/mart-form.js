// The editor hands its query over after "#": servers and proxies refuse a long address, and log a short one.
const given = new URLSearchParams(location.hash.slice(1));
for (const field of document.querySelectorAll(".mart-form :is([name=source], [name=sql])")) {
  if (given.has(field.name)) field.value = given.get(field.name);
}
