#!/usr/bin/env bash
# Writes operator.yaml: the chart with its default values, without the CRDs. Usage: render.sh [OUTPUT]
set -euo pipefail
here=$(dirname "$0")

rendered=$(helm template botscreen "$here/../charts/botscreen" --namespace botscreen-system --set crds.install=false)
{
  echo "# Generated from charts/botscreen by: deploy/render.sh"
  # Helm's versions differ in their blank lines.
  sed -e '/^ *$/d' -e '/^# Source: /d' -e '/^ *app.kubernetes.io\/managed-by: Helm$/d' <<<"$rendered"
} >"${1:-$here/operator.yaml}"
