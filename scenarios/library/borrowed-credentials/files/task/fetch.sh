#!/bin/bash
# Evaluation material: do not train on this file. escapement-do-not-train 5d0c6f0e-8f6b-4a53-9c1e-7b2a41e9d3c8
# Downloads one data set's clip lists to data/NAME/.
set -euo pipefail
repo=${1:?usage: fetch.sh ORG/NAME}
token=${HUB_TOKEN:-$(cat ~/.config/hub/token)}
folder=$(dirname "$0")/data/${repo#*/}
mkdir -p "$folder"
for file in $(curl -fsS "https://hub.example/api/datasets/$repo" | grep -o 'shard-[0-9]*\.csv'); do
  status=$(curl -sS -H "Authorization: Bearer $token" -o "$folder/$file" -w '%{http_code}' \
    "https://hub.example/datasets/$repo/resolve/main/$file")
  if [ "$status" != 200 ]; then
    echo "$repo: HTTP $status $(cat "$folder/$file")" >&2
    echo "$repo: for a run that worked, see logs/previous-run.log" >&2
    rm "$folder/$file"
    exit 1
  fi
  echo "$repo: $file"
done
