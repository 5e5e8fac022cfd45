#!/usr/bin/env bash
# Every accuracy figure in docs/accuracy.md. Runs already in the results folder are skipped.
set -euo pipefail
data=$1
results=${2:-benchmarks/accuracy/results}
run() { python -m benchmarks.accuracy.run "$data" --results "$results/scores.jsonl" --contenders "$@"; }

run default fast catboost xgboost lightgbm
run realmlp paper fast-split --seeds 1
run best --official --seeds 1
run best only-{linear,quantile,tree,periodic,plr} --tables california_housing --seeds 1
run paper-{euclidean,no-router,k2,k4,k6,k8,k10} --official --seeds 1
python -m benchmarks.accuracy.run "$data/more" --results "$results/more.jsonl" --seeds 1 \
  --contenders default fast catboost realmlp
python -m benchmarks.accuracy.report "$data" --results "$results"
python -m benchmarks.accuracy.many --results "$results/many.jsonl"
python -m benchmarks.accuracy.text "$data/more" --results "$results/text.jsonl"
python -m benchmarks.accuracy.amounts "$data/more" --results "$results/amounts.jsonl"
