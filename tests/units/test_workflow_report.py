import numpy as np

from hiersim_nb.datasets import load_sample
from hiersim_nb.taxonomy.tree import Taxonomy
from hiersim_nb.workflow._report import Outcome, report_page


def test_workflow_report():
    tree = Taxonomy.from_dict({"shoes": ["<script>", "boot"], "R&D": []})
    images = load_sample().test_images[:3]
    truth = ["<script>", "boot", "boot"]
    outcome = Outcome(images, truth, np.array(["boot", "R&D", "boot"]), np.ones(3), tree)
    page = report_page(
        "<b>", {"accuracy": 1 / 3, "accuracy_by_level": [2 / 3, 1 / 3]}, outcome, None
    )

    assert "<script>" not in page and "&lt;script&gt;" in page
    assert page.count("<figure>") == 2 and page.index("R&amp;D</b>, height 2") < page.index(
        "height 1"
    )
