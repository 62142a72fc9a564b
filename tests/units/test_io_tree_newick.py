from pytest import raises

from hiersim_nb import Taxonomy
from hiersim_nb._io.tree_newick import newick, nexus
from hiersim_nb._io.tree_sources import Source
from hiersim_nb.errors import InputError


def test_io_tree_newick():
    text = "(((Pan:6,Homo:[&rate=1]6)98:3,'Gorilla gorilla':9)Homininae,Pongo[ref]:14);"
    apes = Taxonomy(*newick(Source(newick=text)).tree)
    assert apes.path("Homo") == ("Homininae", "Homo + Pan", "Homo")
    with raises(InputError, match=r"line 1: '\)' is out of place, after '\(a,b\)'"):
        newick(Source(newick="(a,b));"))

    text = "#NEXUS\nbegin trees;\n translate 1 Pan, 2 'Homo sapiens';\n"
    text += " tree one = [&R] (1:6,2:6);\nend;"
    assert Taxonomy(*nexus(Source(newick=text)).tree).leaves == ["Homo sapiens", "Pan"]
