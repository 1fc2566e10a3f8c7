// Bundles src/ into dist/, which the operator embeds: index.html, and assets named by their content.
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { build } from "esbuild";

process.chdir(import.meta.dirname);
await rm("dist", { recursive: true, force: true });
await mkdir("dist/assets", { recursive: true });

const { metafile } = await build({
  entryPoints: { console: "src/main.tsx", style: "src/style/index.css", icon: "src/icon.svg" },
  entryNames: "[name]-[hash]",
  outdir: "dist/assets",
  loader: { ".svg": "copy" },
  assetNames: "[name]-[hash]",
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  banner: { js: "/* Includes noVNC (MPL-2.0), Preact (MIT) and Lucide (ISC): see licences.txt. */" },
  metafile: true,
});

let page = await readFile("src/index.html", "utf8");
for (const output of Object.keys(metafile.outputs)) {
  const file = basename(output);
  page = page.replace(`assets/${file.replace(/-\w+\./, ".")}`, `assets/${file}`);
}
await writeFile("dist/index.html", page);

const licences = [
  "@novnc/novnc/LICENSE.txt",
  "@novnc/novnc/docs/LICENSE.MPL-2.0",
  "@novnc/novnc/vendor/pako/LICENSE",
  "preact/LICENSE",
  "lucide-preact/LICENSE",
];
const texts = licences.map(async (path) => `== ${path}\n\n${await readFile(`node_modules/${path}`, "utf8")}`);
await writeFile("dist/assets/licences.txt", (await Promise.all(texts)).join("\n\n"));
