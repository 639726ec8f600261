# "Chosen" marks a value that the paper does not give. docs/training.md lists the departures.
name: npc-node-response
description: Whether the largest metastatic node of a nasopharyngeal cancer shrinks by 30% or more under radiochemotherapy.
outcome: {name: Node shrinks by 30% or more, positive: responder, negative: non-responder}
scope:
  population: Nasopharyngeal cancer with nodal metastases, before radiochemotherapy
  modality: MR

imaging:
  images:
    t2: {sequence: T2}
    t1c: {sequence: T1CFS}
  regions:
    intra: {}  # the node without its necrosis, drawn on each image
    peri: {around: intra, ring_mm: 2}
  lesions: largest
  steps:
    - {step: resample, spacing_mm: 1, interpolator: linear, align: centre}
    - {step: smooth, sigma_mm: 0.5}  # sigma chosen
    - {step: n4}  # method chosen
    - {step: zscore, scale: 100}  # without the scale, a bin width of 25 leaves one grey level
  features:
    imageType:
      Original: {}
      LoG: {sigma: [0.5, 1.0, 1.5, 2.0]}  # 1.0 and 2.0 chosen
      Wavelet: {}
    setting: {binWidth: 25}

clinical:
  # For the treatment plan's volume, delete from_mask and give a column node_volume.
  - {name: node_volume, unit: ml, from_mask: volume}

training:
  split: {method: date, validation_share: 0.3}
  selection:
    - {step: icc, above: 0.75}
    - {step: mann-whitney, p_below: 0.05}
    - {step: spearman, above: 0.9}
    - {step: mrmr, keep: 15}
    - {step: lasso, folds: 10, penalty: min}  # chosen
    - {step: stepwise, direction: backward}  # direction chosen
  signature:
    classifiers: {logistic: {}}
  fusion:
    classifiers: {logistic: {}}
  compare: [regions]

  # As published, on z-scored features. Test them with: radscore validate npc-node-response
  formulas:
    intra-peri:
      intercept: -0.0335
      weights:
        t1c_intra_log-sigma-0-5-mm-3D_firstorder_90Percentile: -1.0301
        t2_intra_wavelet-LLH_glcm_MaximumProbability: -3.0175
        t1c_peri_log-sigma-0-5-mm-3D_firstorder_Minimum: -1.8770
        t1c_peri_wavelet-HHH_glrlm_ShortRunHighGrayLevelEmphasis: 1.3759
        t2_peri_wavelet-HLL_glrlm_LongRunLowGrayLevelEmphasis: 1.4714
      fusion: {intercept: -2.8790, node_volume: 0.0590, rad_score: 1.0770}
      fusion_threshold: 0.481
    intra:
      intercept: -0.8765
      weights:
        t1c_intra_wavelet-HHH_firstorder_Skewness: -0.8685
        t1c_intra_wavelet-HHL_gldm_LargeDependenceLowGrayLevelEmphasis: 1.2215
        t2_intra_log-sigma-1-5-mm-3D_glcm_ClusterShade: 2.8194
        t2_intra_wavelet-LLH_glcm_MaximumProbability: -2.1866
    peri:
      intercept: -0.0330
      weights:
        t1c_peri_log-sigma-0-5-mm-3D_firstorder_Minimum: -1.3038
        t1c_peri_wavelet-HHH_glrlm_ShortRunHighGrayLevelEmphasis: 1.8829
        t2_peri_wavelet-LHL_gldm_SmallDependenceHighGrayLevelEmphasis: 1.1131
        t2_peri_wavelet-LLH_glcm_ClusterTendency: -1.3508
