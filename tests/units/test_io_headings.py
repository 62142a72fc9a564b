from hiersim_nb._io.headings import heading_role, rank_of


def test_io_headings():
    roles = {
        "parentNameUsageID": "parent",
        "ancestor_ids": "path",
        "Sub-family": "rank",
        "level 2": "rank",
        "rank_level": "remark",
        "leaf_class_id": "id",
        "scientificName": "latin",
        "Product name": "leaf",
        "Regal": "",
    }
    assert {heading: heading_role(heading) for heading in roles} == roles
    assert sorted(["genus", "subfamily", "family"], key=rank_of) == ["family", "subfamily", "genus"]
