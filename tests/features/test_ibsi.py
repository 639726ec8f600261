"""Every feature that IBSI also defines, against its reference values and tolerances."""

import csv

import pytest

from radscore import extract
from radscore.features.families.table import FAMILIES

STATISTICS = (
    "mean Mean, var Variance, skew Skewness, kurt Kurtosis, median Median, min Minimum, "
    "p10 10Percentile, p90 90Percentile, max Maximum, iqr InterquartileRange, range Range, "
    "mad MeanAbsoluteDeviation, rmad RobustMeanAbsoluteDeviation"
)
# By class: the pattern of IBSI's tags, and each tag with our name for the feature.
TAGS = [
    ("shape", "morph_{}",
     "volume MeshVolume, vol_approx VoxelVolume, area_mesh SurfaceArea, av SurfaceVolumeRatio, "
     "comp_1 Compactness1, comp_2 Compactness2, sph_dispr SphericalDisproportion, "
     "sphericity Sphericity, diam Maximum3DDiameter, pca_maj_axis MajorAxisLength, "
     "pca_min_axis MinorAxisLength, pca_least_axis LeastAxisLength, pca_elongation Elongation, "
     "pca_flatness Flatness"),
    ("firstorder", "stat_{}", f"{STATISTICS}, energy Energy, rms RootMeanSquared"),
    ("firstorder", "ih_{}", "entropy Entropy, uniformity Uniformity"),
    ("histogram", "ih_{}",
     f"{STATISTICS}, mode Mode, medad MedianAbsoluteDeviation, cov CoefficientOfVariation, "
     "qcod QuartileCoefficientOfDispersion, entropy Entropy, uniformity Uniformity, "
     "max_grad MaximumGradient, max_grad_g MaximumGradientLevel, min_grad MinimumGradient, "
     "min_grad_g MinimumGradientLevel"),
    ("glcm", "cm_{}_3D_{merging}",
     "joint_max MaximumProbability, joint_avg JointAverage, joint_var SumSquares, "
     "joint_entr JointEntropy, diff_avg DifferenceAverage, diff_var DifferenceVariance, "
     "diff_entr DifferenceEntropy, sum_avg SumAverage, sum_entr SumEntropy, energy JointEnergy, "
     "contrast Contrast, inv_diff Id, inv_diff_norm Idn, inv_diff_mom Idm, inv_diff_mom_norm Idmn, "
     "inv_var InverseVariance, corr Correlation, auto_corr Autocorrelation, "
     "clust_tend ClusterTendency, clust_shade ClusterShade, clust_prom ClusterProminence, "
     "info_corr1 Imc1, info_corr2 Imc2"),
    ("glrlm", "rlm_{}_3D_{merging}",
     "sre ShortRunEmphasis, lre LongRunEmphasis, lgre LowGrayLevelRunEmphasis, "
     "hgre HighGrayLevelRunEmphasis, srlge ShortRunLowGrayLevelEmphasis, "
     "srhge ShortRunHighGrayLevelEmphasis, lrlge LongRunLowGrayLevelEmphasis, "
     "lrhge LongRunHighGrayLevelEmphasis, glnu GrayLevelNonUniformity, "
     "glnu_norm GrayLevelNonUniformityNormalized, rlnu RunLengthNonUniformity, "
     "rlnu_norm RunLengthNonUniformityNormalized, r_perc RunPercentage, gl_var GrayLevelVariance, "
     "rl_var RunVariance, rl_entr RunEntropy"),
    ("glszm", "szm_{}_3D",
     "sze SmallAreaEmphasis, lze LargeAreaEmphasis, lgze LowGrayLevelZoneEmphasis, "
     "hgze HighGrayLevelZoneEmphasis, szlge SmallAreaLowGrayLevelEmphasis, "
     "szhge SmallAreaHighGrayLevelEmphasis, lzlge LargeAreaLowGrayLevelEmphasis, "
     "lzhge LargeAreaHighGrayLevelEmphasis, glnu GrayLevelNonUniformity, "
     "glnu_norm GrayLevelNonUniformityNormalized, zsnu SizeZoneNonUniformity, "
     "zsnu_norm SizeZoneNonUniformityNormalized, z_perc ZonePercentage, gl_var GrayLevelVariance, "
     "zs_var ZoneVariance, zs_entr ZoneEntropy"),
    ("ngtdm", "ngt_{}_3D",
     "coarseness Coarseness, contrast Contrast, busyness Busyness, complexity Complexity, "
     "strength Strength"),
    ("gldm", "ngl_{}_3D",
     "lde SmallDependenceEmphasis, hde LargeDependenceEmphasis, lgce LowGrayLevelEmphasis, "
     "hgce HighGrayLevelEmphasis, ldlge SmallDependenceLowGrayLevelEmphasis, "
     "ldhge SmallDependenceHighGrayLevelEmphasis, hdlge LargeDependenceLowGrayLevelEmphasis, "
     "hdhge LargeDependenceHighGrayLevelEmphasis, glnu GrayLevelNonUniformity, "
     "dcnu DependenceNonUniformity, dcnu_norm DependenceNonUniformityNormalized, "
     "gl_var GrayLevelVariance, dc_var DependenceVariance, dc_entr DependenceEntropy"),
]  # fmt: skip
NOT_IN_IBSI = {
    *(f"shape_Maximum2DDiameter{plane}" for plane in ("Column", "Row", "Slice")),
    *("firstorder_TotalEnergy", "firstorder_StandardDeviation", "glcm_MCC"),
}
CT = {"resampledPixelSpacing": [2] * 3, "interpolator": "sitkLinear", "resampledValues": "rounded"}
CONFIGURATIONS = {
    "digital_phantom": {"binWidth": 1},
    "config_C": CT | {"resegmentRange": [-1000, 400], "binWidth": 25},
    "config_D": CT | {"resegmentRange": [-3, 3], "resegmentMode": "sigma", "binCount": 32},
}


@pytest.mark.parametrize("merging", ["avg", "comb"])
@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_reference_values(real_data, name, merging):
    folder = real_data("ibsi")
    phantom = folder / ("digital-phantom" if name == "digital_phantom" else "ct-phantom") / "nifti"
    setting = CONFIGURATIONS[name] | {"conventions": "ibsi"}
    setting["weightingNorm"] = "no_weighting" if merging == "comb" else None
    classes = {own: [*FAMILIES[own].names, *FAMILIES[own].optional] for own, _, _ in TAGS}
    params = {"setting": setting, "featureClass": classes}
    values = extract(phantom / "image/phantom.nii.gz", phantom / "mask/mask.nii.gz", params)
    table = folder / "reference-values" / f"ibsi_1_reference_values_{name}.csv"
    rows = {row["tag"]: row for row in csv.DictReader(table.read_text("utf-8-sig").splitlines())}

    misses = {}
    for family, pattern, pairs in TAGS:
        for tag, feature in map(str.split, pairs.split(", ")):
            row = rows[pattern.format(tag, merging=merging)]
            value = values.pop(f"original_{family}_{feature}")
            expected, tolerance = float(row["reference value"]), float(row["tolerance"])
            # The table is rounded, mostly to three digits, and a tolerance of 0 means those digits.
            if abs(value - expected) > tolerance and float(f"{value:.3g}") != expected:
                misses[family, feature] = (value, expected, tolerance)
    assert misses == {}
    assert {left.removeprefix("original_") for left in values} == NOT_IN_IBSI
