# "Chosen" marks a value that the paper does not give. docs/training.md lists the departures.
name: gist-ki67
description: Ki-67 of 10% or more in gastrointestinal stromal tumours, from venous-phase CT.
outcome: {name: Ki-67 of 10% or more, positive: high, negative: low}
scope:
  population: Untreated gastrointestinal stromal tumour
  modality: CT

imaging:
  images:
    ct: {sequence: CT-VENOUS}
  features:  # 1,316
    imageType:
      Original: {}
      Wavelet: {}
      Square: {}
      SquareRoot: {}
      Logarithm: {}
      Exponential: {}
      LoG: {sigma: [1.0]}
    setting: {binWidth: 25}  # chosen

clinical:  # levels chosen
  - {name: diameter, unit: mm, from_mask: diameter}
  - {name: location, levels: [gastric, non-gastric], aliases: {stomach: gastric, other: non-gastric}}
  - {name: margin, levels: [well-defined, ill-defined], aliases: {clear: well-defined, unclear: ill-defined}}
  - {name: growth_pattern, levels: [endoluminal, exophytic, mixed]}
  - {name: feeding_vessels, levels: ["no", "yes"]}
  - {name: ulceration, levels: ["no", "yes"]}
  - {name: gas, levels: ["no", "yes"]}

training:
  split: {method: random, validation_share: 0.3}
  selection:
    - {step: icc, above: 0.8}
    - {step: mrmr, keep: 20}
    - {step: lasso, folds: 10, penalty: min}
  signature:
    classifiers: {lasso: {}}
  fusion:
    folds: 10
    classifiers:  # grids chosen; of equals, the first wins
      logistic: {ridge: [1, 0.1]}
      svm: {kernel: rbf, c: [0.3, 1, 3], gamma: [0.1, 0.5]}
      naive-bayes: {smoothing: 0.05}
      knn: {neighbours: [15, 7]}
      mlp: {units: 8, alpha: 3}
      lightgbm: {trees: 60, leaves: 4}

  # As published, on z-scored features. Test it with: radscore validate gist-ki67
  formulas:
    rad-score:
      intercept: -1.198
      weights:
        square_glcm_MCC: -0.4
        square_firstorder_Minimum: -3.635
        square_glcm_Imc1: 3.784
        square_glcm_Idmn: -2.826
        square_glszm_ZoneVariance: 2.656
        exponential_glszm_SizeZoneNonUniformityNormalized: 0.79
        square_glszm_GrayLevelNonUniformity: -4.708
        square_ngtdm_Strength: 7.616
        logarithm_glszm_LargeAreaHighGrayLevelEmphasis: -0.032
        log-sigma-1-0-mm-3D_glszm_LargeAreaLowGrayLevelEmphasis: -0.391
        squareroot_firstorder_Kurtosis: 0.499
        wavelet-LLL_ngtdm_Busyness: 0.279
