import numpy as np

from hiersim_nb.datasets import load_sample
from hiersim_nb.workflow._pages import audit_page, similar_page


def test_workflow_pages():
    row = {
        "image": 1,
        "label": "<i>",
        "issue": "conflict",
        "score": 1,
        "suggestion": None,
        "other": 0,
    }
    page = audit_page([row], load_sample().train_images, np.array(["R&D", "<i>"]), None)
    assert page.count("<figure>") == 2 and "<i>" not in page and "R&amp;D" in page

    page = similar_page([{"query": "<a>.jpg", "rank": 1, "image": "b.jpg", "score": 0.5}])
    assert "&lt;a&gt;.jpg" in page and "<a>" not in page
