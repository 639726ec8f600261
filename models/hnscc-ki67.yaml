# "Chosen" marks a value that the paper does not give. docs/training.md lists the departures.
name: hnscc-ki67
description: Ki-67 of 50% or more in head and neck squamous cell carcinoma, from MRI.
outcome: {name: Ki-67 of 50% or more, positive: high, negative: low}
scope:
  population: Untreated head and neck squamous cell carcinoma
  modality: MR

imaging:
  images:
    t2fs: {sequence: T2FS}
    t1c: {sequence: T1C}
  # The tumour is drawn on each image.
  steps:
    - {step: n4}
    - {step: resample, spacing_mm: 1, interpolator: bspline}
    - {step: clip, percentiles: [0.5, 99.5], scale_to: [0, 255]}  # percentiles chosen
  features:  # 1,688 for each image
    imageType:
      Original: {}
      Wavelet: {}
      Square: {}
      SquareRoot: {}
      Logarithm: {}
      Exponential: {}
      Gradient: {}
      LBP2D: {}
      LBP3D: {}
    setting: {binWidth: 25}  # chosen

clinical:
  - {name: age, unit: years, limits: {min: 0, max: 120}}
  - {name: sex, levels: [female, male]}
  - {name: smoking, levels: ["no", "yes"]}
  - name: t_stage
    levels: [T1-T2, T3-T4]
    aliases: {T1: T1-T2, T2: T1-T2, T3: T3-T4, T4: T3-T4, T4a: T3-T4, T4b: T3-T4,
              "1": T1-T2, "2": T1-T2, "3": T3-T4, "4": T3-T4}
  - name: node_status  # as reported on MRI
    levels: [negative, positive]
    aliases: {"no": negative, "yes": positive, "0": negative, "1": positive, N0: negative, N+: positive}

training:
  split: {method: random, validation_share: 0.3, external_centres: true}
  selection:
    - {step: icc}
    - {step: variance, above: 0.8}  # chosen
    - {step: anova, p_below: 0.05}  # chosen
    - {step: lasso, folds: 10, penalty: min}  # chosen
  signature:
    search: grid
    folds: 5
    classifiers:  # grids chosen; of equals, the first wins
      logistic: {ridge: [10, 1, 0.1]}
      lda: {shrinkage: [0.5, 0.1, 0]}
      svm: {kernel: rbf, c: [0.1, 1, 10], gamma: [0.1, 0.3, 1]}
      naive-bayes: {}
      knn: {neighbours: [15, 9, 5]}
      forest: {trees: 100, depth: [3, 6]}
      xgboost: {trees: 100, depth: [2, 4], rate: [0.03, 0.1]}
  fusion: {p_below: 0.1, stepwise: true, max_vif: 10}
  compare: [images]
