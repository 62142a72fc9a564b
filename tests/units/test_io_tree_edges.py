from hiersim_nb import Taxonomy
from hiersim_nb._io.tables import text_rows
from hiersim_nb._io.tree_edges import ancestor_identifiers, child_identifiers, parent_identifiers
from hiersim_nb._io.tree_sources import Source


def test_io_tree_edges():
    texts = {
        parent_identifiers: "parent_id,id,name\n,1,pet\n1,2,dog\n2,3,pug",
        ancestor_identifiers: "id,ancestry,name\n1,,pet\n2,1,dog\n3,1/2,pug",
        child_identifiers: "id,name,children\n1,pet,[2]\n2,dog,[3]\n3,pug,",
    }
    for reader, text in texts.items():
        source = Source(rows=text_rows(text))
        assert [layout for layout in texts if layout(source)] == [reader]
        tree = Taxonomy(*reader(source).tree).with_names(reader(source).names)
        assert tree.readable(tree.path("pug")) == ["pet", "dog", "pug"]
