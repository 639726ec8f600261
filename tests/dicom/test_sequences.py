"""What each stack is taken for."""

import struct

import pytest
from pydicom import uid

from radscore.dicom.rules import SequenceRules
from radscore.errors import Incomplete, Refusal
from radscore.phantom.images import item
from radscore.volume import Grid
from support import dicom_writing as write
from support.dicom_cases import case_of
from support.dicom_writing import box, change, noise, private, read, seg, series

TINY = Grid((2, 2, 2), (1.0, 1.0, 1.0))
SHORT = {
    "te": "EchoTime",
    "tr": "RepetitionTime",
    "ti": "InversionTime",
    "flip": "FlipAngle",
    "technique": "ScanningSequence",
    "options": "ScanOptions",
    "type": "ImageType",
    "agent": "ContrastBolusAgent",
    "name": "SequenceName",
    "maker": "Manufacturer",
    "b": "DiffusionBValue",
}
SIEMENS, GE = (0x19, "SIEMENS MR HEADER"), (0x43, "GEMS_PARM_01")
SIEMENS_XA = (0x21, "SIEMENS MR SDI 02")
PHILIPS = (0x2001, "Philips Imaging DD 001")


def scan(description, modality="MR", number=1, volume=None, **attributes):
    given = {SHORT.get(key, key): value for key, value in attributes.items()}
    return series(
        volume or noise(grid=TINY), modality, number, SeriesDescription=description, **given
    )


def names(datasets, folder, rules=None):
    rules = rules and SequenceRules.from_data(rules, "rules")
    return [stack.sequence for stack in read(datasets, folder, rules).stacks]


@pytest.mark.parametrize(
    ("expected", "description", "attributes"),
    [
        # Siemens
        ("T1-UNSTATED", "t1_tse_tra", {"tr": 600, "te": 11}),
        ("T1CFS", "t1_tse_tra_fs", {"tr": 700, "te": 11, "options": "FS", "agent": "Gadovist"}),
        ("T1C", "t1_mprage_sag_KM", {"tr": 2300, "te": 2.3, "ti": 900, "technique": r"GR\IR"}),
        (
            "T1CFS",
            "t1_vibe_dixon_tra_post_W",
            {"tr": 6, "te": 2.4, "technique": "GR", "type": r"DERIVED\PRIMARY\DIXON\WATER"},
        ),
        ("DIXON-FAT", "t1_vibe_dixon_tra_F", {"tr": 6, "te": 2.4, "technique": "GR"}),
        ("T2", "t2_tse_sag_p2", {"tr": 4000, "te": 101, "options": "SAT1"}),
        ("T2FS", "t2_tse_spair_tra", {"tr": 5000, "te": 83}),
        ("FLAIR", "t2_tirm_tra_dark-fluid", {"tr": 9000, "te": 81, "ti": 2500}),
        ("FLAIR", "t2_space_da-fl_sag", {"tr": 5000, "te": 390}),
        ("STIR", "t2_tirm_cor", {"tr": 4500, "te": 60, "ti": 220}),
        ("T2STAR", "t2_fl2d_tra_hemo", {"tr": 800, "te": 20, "flip": 20, "technique": "GR"}),
        ("T2STAR", "Ax T2*", {}),
        ("BALANCED", "t2_trufi_cor", {"tr": 4, "te": 1.7, "technique": "GR"}),
        ("ADC", "ep2d_diff_ADC", {"type": r"DERIVED\PRIMARY\DIFFUSION\ADC", "name": "*ep_b0_1000"}),
        (
            "DWI",
            "DWI ADC_TRACEW",
            {"type": r"DERIVED\PRIMARY\DIFFUSION\TRACEW", "name": "*ep_b800t"},
        ),
        ("SUBTRACTION", "t1_vibe_post_SUB", {"tr": 5, "te": 2}),
        ("LOCALIZER", "t2_haste_localizer", {"tr": 1400, "te": 90}),
        # GE
        ("T1-UNSTATED", "Ax T1 FLAIR", {"tr": 1750, "te": 24, "ti": 750, "technique": "IR"}),
        ("T1C", "Ax T1 FSPGR BRAVO +C", {"tr": 8, "te": 3, "ti": 450, "technique": "GR"}),
        ("T1CFS", "WATER: Ax LAVA-Flex+C", {"tr": 4, "te": 1.7, "flip": 12, "technique": "GR"}),
        ("T2FS", "Ax T2 FRFSE", {"tr": 3800, "te": 85, "options": r"FAST_GEMS\FS"}),
        ("FLAIR", "Ax T2 FLAIR", {"tr": 9000, "te": 125, "ti": 2250, "technique": r"SE\IR"}),
        ("ADC", "ADC (10^-6 mm2/s)", {"type": r"DERIVED\SECONDARY\PROCESSED", "b": 1000}),
        ("MAP", "Exponential Apparent Diffusion Coefficient", {"type": r"DERIVED\SECONDARY"}),
        (None, "", {"maker": "GE MEDICAL SYSTEMS", "ProtocolName": "BRAIN T1 W/WO"}),
        # Philips
        ("T1CFS", "T1W_TSE SPIR Gd", {"tr": 560, "te": 10}),
        ("T1C", "sT1W_3D_TFE+C", {"tr": 8, "te": 3.7, "flip": 8, "technique": "GR"}),
        ("T2FS", "T2W_SPAIR", {"tr": 4700, "te": 70, "ti": 110, "technique": "IR"}),
        ("T2", "", {"ProtocolName": "T2W_TSE"}),
        ("FLAIR", "3D_Brain_VIEW_FLAIR", {"tr": 4800, "te": 280, "ti": 1650}),
        ("ADC", "dDWI", {"type": r"ORIGINAL\PRIMARY\ADC_UNSPECIFIED\ADC\UNSPECIFIED", "b": 1000}),
        ("T2", "T2W_TSE", {"tr": 3000, "te": 100, "b": 0}),
        # Canon
        ("T1C", "AX T1 CE", {"tr": 540, "te": 15}),
        ("T2FS", "AX T2 FatSAT", {"tr": 4300, "te": 90}),
        ("DWI", "AX Isotropic", {"ImageComments": "b=1000(0.0,0.0,0.0)", "technique": "EP"}),
        # Parameters outrank a misleading or meaningless name.
        ("T1-UNSTATED", "Ax T2", {"tr": 500, "te": 12}),
        ("T2", "Ax T1", {"tr": 4000, "te": 100}),
        ("T2", "Serie 5", {"tr": 4000, "te": 100}),
        (None, "Ax T1", {"te": 100}),
        (None, "Spine T1-T2", {}),
        # Contrast is yes, no or unknown.
        ("T1", "Ax T1 PRE", {"agent": "Dotarem"}),
        ("T1", "AX T1 W/O", {"agent": "Dotarem"}),
        ("T1C", "AX T1 W/O FS", {"agent": "Dotarem"}),
        ("T1", "Ax T1 C-", {}),
        ("T1-UNSTATED", "Ax T1", {"StudyDescription": "MR BRAIN WITH CONTRAST"}),
        ("T1-UNSTATED", "Ax T1 pre-op", {}),
        ("T1-UNSTATED", "Ax T1 post op", {}),
        ("T1-UNSTATED", "Ax T1 pre/post", {"agent": "Dotarem"}),
        ("T1C", "Ax T1 pre-op +C", {}),
        ("DYNAMIC", "T1 dyn", {"agent": "Dotarem"}),
    ],
)
def test_mr_sequences(tmp_path, expected, description, attributes):
    assert names(scan(description, **attributes), tmp_path) == [expected]


@pytest.mark.parametrize(
    ("expected", "description", "attributes"),
    [
        ("CT-UNSTATED", "Abdomen 5.0 B30f", {}),
        ("CT-UNSTATED", "Abdomen", {"agent": "Omnipaque", "ContrastBolusRoute": "Oral"}),
        ("CT-CONTRAST", "Abdomen", {"agent": "Omnipaque", "ContrastBolusRoute": "Oral & IV"}),
        ("CT-PLAIN", "Abdomen nativ", {"agent": "APPLIED"}),
        ("CT-PLAIN", "Non-Contrast", {}),
        ("CT-ARTERIAL", "Late arterial phase", {}),
        ("CT-VENOUS", "Abdomen venös 3mm", {}),
        ("CT-VENOUS", "PORTAL VENOUS 1.25", {}),
        ("CT-CONTRAST", "Arterial + venous", {}),
        ("CT-DELAYED", "Delayed 5 min", {}),
        ("CT-CONTRAST", "70s delay", {"agent": "Iomeron"}),
        ("CT-VENOUS", "Abdomen", {"ContrastBolusStartTime": "235930", "AcquisitionTime": "000040"}),
        (
            "CT-PLAIN",
            "Abdomen",
            {"agent": "Iomeron", "ContrastBolusStartTime": "100200", "AcquisitionTime": "100000"},
        ),
        ("SPECTRAL", "Venous VNC", {}),
    ],
)
def test_ct_phases(tmp_path, expected, description, attributes):
    assert names(scan(description, "CT", **attributes), tmp_path) == [expected]


def b_in_ge(images, b):
    images = [change(image, ScanningSequence=["EP", "SE"]) for image in images]
    return private(images, *GE, 0x39, "IS", [b + 10**9 * bool(b), 8, 0, 0])


def b_as_unknown_bytes(images, b):
    return private(images, *PHILIPS, 0x03, "UN", struct.pack("<f", b))


def b_in_another_block(images, b):
    private(images, 0x19, "ANOTHER CREATOR", 0x0C, "IS", 77)
    return private(images, *SIEMENS, 0x0C, "IS", b)


@pytest.mark.parametrize("syntax", write.NATIVE[:2])
@pytest.mark.parametrize(
    "store",
    [
        lambda images, b: [change(it, DiffusionBValue=b + 0.004) for it in images],
        lambda images, b: [write.multiframe([change(it, DiffusionBValue=b) for it in images])],
        lambda images, b: private(images, *SIEMENS, 0x0C, "IS", b and b - 5),
        lambda images, b: private(images, *SIEMENS, 0x0C, "UN", b"%4d" % b),
        lambda images, b: [
            change(it, SequenceName=f"*ep_b{b}t") for it in private(images, *SIEMENS, 0x0C, "IS", 0)
        ],
        lambda images, b: private(images, *PHILIPS, 0x03, "FL", b),
        lambda images, b: [change(it, ImageComments=f"b={b}(0,0,0)") for it in images],
        lambda images, b: private(images, *SIEMENS_XA, 0x77, "LO", f"*ep_b{b}t"),
        b_in_ge,
        b_as_unknown_bytes,
        b_in_another_block,
    ],
)
def test_b_values_wherever_they_live(tmp_path, store, syntax):
    images = [it for b in (0, 1000) for it in store(scan("Series", volume=noise(b)), b)]
    datasets = [write.transcoded(it, syntax) for it in (*images, seg(box(), images))]
    study = read(datasets, tmp_path)
    for b in (0, 1000):
        case = case_of(study, images={"image": {"sequence": "DWI", "b_value": b}})
        assert case.images["image"].digest == noise(b).digest


@pytest.mark.parametrize("zeroed", [False, True])
def test_a_lost_b_value_is_not_zero(tmp_path, zeroed):
    images = scan("DWI", volume=noise())
    study = read([*(b_in_ge(images, 0) if zeroed else images), seg(box(), images)], tmp_path)
    with pytest.raises(Incomplete, match=r"needs DWI b=0, .* DWI without a b-value"):
        case_of(study, images={"image": {"sequence": "DWI", "b_value": 0}})


def test_two_volumes_whose_b_values_were_removed_are_refused(tmp_path):
    (stack,) = read(scan("DWI", volume=noise(0)) + scan("DWI", volume=noise(1)), tmp_path).stacks
    with pytest.raises(Refusal, match="different images at the same position"):
        stack.load()


def test_acquired_trace_and_synthetic_diffusion_are_kept_apart(tmp_path):
    def weighted(seed, vector, description="DWI", number=1):
        return scan(
            description, "MR", number, noise(seed), b=1000, DiffusionGradientOrientation=vector
        )

    trace = private(weighted(3, [0, 0, 1]), *PHILIPS, 0x04, "CS", "I")
    images = weighted(1, [1, 0, 0]) + weighted(2, [0, 0, 1]) + trace
    images += weighted(4, [0, 0, 0], "Synthetic DWI", 2)
    study = read([*images, seg(box(), images)], tmp_path)
    assert sorted(it.sequence for it in study.stacks) == [
        "DWI",
        *["DWI-DIRECTIONAL"] * 2,
        "DWI-SYNTHETIC",
    ]
    case = case_of(study, images={"image": {"sequence": "DWI", "b_value": 1000}})
    assert case.images["image"].digest == noise(3).digest
    (isotropic,) = read(weighted(5, [0, 0, 0]), tmp_path).stacks
    assert (isotropic.sequence, isotropic.b_value) == ("DWI", 1000)


def test_ge_tensor_images_derived_images_and_other_uses_of_its_b_value_tag(tmp_path):
    tensor = private(b_in_ge(scan("Ax DTI"), 1000), *GE, 0x30, "SS", 16)
    for offset, part in zip((0xBB, 0xBC, 0xBD), (0, 1, 0), strict=True):
        private(tensor, 0x19, "GEMS_ACQU_01", offset, "DS", part)
    derived = scan(
        "b1500", number=2, maker="GE MEDICAL SYSTEMS", type=r"DERIVED\SECONDARY\PROCESSED"
    )
    t2 = private(scan("Ax T2", number=3), *GE, 0x39, "IS", [120, 0, 0, 0])
    assert names(tensor + b_in_ge(derived, 1500) + t2, tmp_path) == [
        "DWI-DIRECTIONAL",
        "DWI-DERIVED",
        "T2",
    ]


def test_siemens_xa_classic_exports_keep_their_parameters_in_private_tags(tmp_path):
    flair = private(scan("Protocol 1", tr=9000, te=90), *SIEMENS_XA, 0x89, "FD", 2500.0)
    fat = private(scan("t1", number=2), *SIEMENS_XA, 0x75, "CS", r"DERIVED\PRIMARY\DIXON\FAT")
    assert names(flair + fat, tmp_path) == ["FLAIR", "DIXON-FAT"]


def test_a_series_before_the_recorded_contrast_is_unenhanced(tmp_path):
    images = scan("Ax T1", number=1, AcquisitionTime="100000")
    images += scan("Ax T1", number=2, AcquisitionTime="101000", agent="Dotarem")
    images += scan("Cor T1", number=3, AcquisitionTime="102000")
    assert names(images, tmp_path) == ["T1", "T1C", "T1-UNSTATED"]


def test_silence_about_contrast_never_passes_for_unenhanced(tmp_path):
    images = series(sequence="T1-UNSTATED")
    with pytest.raises(Incomplete, match=r"needs T1, .* a site's sequence rule can"):
        case_of(read([*images, seg(box(), images)], tmp_path), images={"image": {"sequence": "T1"}})


def test_a_site_adds_rules(tmp_path):
    images = (
        scan("Ax T1", StationName="MR2") + scan("Research B", number=2) + scan("Ax T1", number=3)
    )
    rules = {
        "contrast": [{"is": False, "station": "mr2", "description": "ax t1"}],
        "sequence": [{"is": "T2FS", "description": ["research b*"]}],
    }
    assert names(images, tmp_path) == ["T1-UNSTATED", None, "T1-UNSTATED"]
    assert names(images, tmp_path, rules) == ["T1", "T2FS", "T1-UNSTATED"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"is": "T2"}, "at least one condition"),
        ({"is": "T2", "descripton": "t2"}, "descripton: unknown setting"),
        ({"is": "T2", "modality": "MRI"}, "modality is 'MRI', but can only be MR, CT"),
        ({"is": "T2", "unless": [{"plane": ["Axial", "transverse"]}]}, "plane is 'transverse'"),
    ],
)
def test_a_mistaken_rule_is_refused(rule, message):
    with pytest.raises(Refusal, match=message):
        SequenceRules.from_data({"sequence": [rule]}, "rules")


def test_both_header_families_in_one_session(tmp_path):
    classic = scan("Protocol 1", tr=9000, te=90, ti=2500)
    enhanced = write.multiframe(scan("Protocol 2", number=2, tr=9000, te=90, ti=2500))
    contrast = write.multiframe(scan("Protocol 3", number=3, tr=600, te=10, technique=None))
    change(
        contrast,
        EchoPulseSequence="SPIN",
        SpectrallySelectedSuppression="FAT",
        ContrastBolusAgentSequence=[item(CodeMeaning="Gadobutrol")],
    )
    assert enhanced.SOPClassUID == uid.EnhancedMRImageStorage
    study = read([*classic, enhanced, contrast, *scan("Protocol 4", number=4)], tmp_path)
    assert [stack.sequence for stack in study.stacks] == ["FLAIR", "FLAIR", "T1CFS", None]
    assert study.stacks[1].why == "TE 90, TI 2500"
    assert "no rule matches" in study.stacks[3].why


def test_several_matches_are_settled_by_the_mask_or_a_rule_or_refused(tmp_path):
    t1, first, repeat = (
        series(),
        series(noise(1), "T2", 2),
        series(noise(2), "T2", 3, SeriesDescription="T2 repeat"),
    )
    images = {"t1": {"sequence": "T1"}, "t2": {"sequence": "T2"}}
    carried = {"images": images, "regions": {"lesion": {"drawn_on": "t1"}}}
    datasets = [*t1, *first, *repeat, seg(box(), t1)]
    with pytest.raises(Refusal, match=r'Several series .* series 2 "T2", .* series 3 "T2 repeat"'):
        case_of(read(datasets, tmp_path), **carried)
    rules = SequenceRules.from_data({"prefer": [{"description": "repeat"}]}, "rules")
    assert (
        case_of(read(datasets, tmp_path, rules), **carried).images["t2"].digest == noise(2).digest
    )
    drawn = read([*datasets, seg(box(), first)], tmp_path, rules)
    assert case_of(drawn, images=images).images["t2"].digest == noise(1).digest
