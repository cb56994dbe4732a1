// The admin theme loads its copy of Chart.js from this path on every page. Steward draws with Vega, so this empty file takes its place.
