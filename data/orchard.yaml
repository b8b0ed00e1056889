# Chlorophyll of 60 apple leaves from a folder of scans. The scans and the lab sheet are simulated.
name: orchard
seed: 42
dataset:
  path: orchard/june
  traits: {path: orchard/june_lab.csv}
  id_pattern: '^(.+)_\d+$'     # leaf001_1 and leaf001_2 are two scans of leaf001
  target: chlorophyll
  unit: µg/cm²
  group: tree                  # a tree's leaves stay on one side of each split
split: {kfold: {folds: 5}}
grid:
  preprocess:
    Raw: []
    SNV: snv
    Log: absorbance
  select:
    All: []
    CARS: cars
  model:
    PLSR: pls
    Ridge: ridge
