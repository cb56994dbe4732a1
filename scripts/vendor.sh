#!/bin/sh
# Copies the browser libraries pinned in package.json, with their licences. Run it as `npm run vendor`.
set -eu
to=portal/static/steward/vendor

grep -v '^//# sourceMappingURL' node_modules/markdown-it/dist/browser/markdown-it.esm.min.mjs >$to/markdown-it.js
# This plugin has no browser build of its own.
esbuild markdown-it-cjk-friendly --bundle --minify --format=esm --outfile=$to/markdown-it-cjk-friendly.js

# The two libraries, and the packages that are bundled into them.
for name in markdown-it entities linkify-it mdurl punycode.js uc.micro markdown-it-cjk-friendly get-east-asian-width; do
    printf '==== %s ====\n\n' $name
    cat node_modules/$name/[Ll][Ii][Cc][Ee][Nn][Ss][Ee]*
    echo
done >$to/LICENSES.txt
