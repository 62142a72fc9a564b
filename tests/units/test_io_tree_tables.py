from hiersim_nb import Taxonomy
from hiersim_nb._io.tables import text_rows
from hiersim_nb._io.tree_sources import Source
from hiersim_nb._io.tree_tables import checklist, rank_table


def test_io_tree_tables():
    def read(text, layout=rank_table):
        reading = layout(Source(rows=text_rows(text)))
        return reading and Taxonomy(*reading.tree, synonyms=reading.synonyms)

    fruit = read("group,kind,name\nFruit,Apple,Gala\nFruit,Apple,Fuji\nFruit,,Banana")
    assert fruit == read("name;kind;group\nGala;Apple;Fruit\nFuji;Apple;Fruit\nBanana;;Fruit")
    stock = read("sku,group,name,colour\n17,Fruit,Banana,yellow\n18,Fruit,Kiwi,brown")
    assert stock.path(18) == ("Fruit", "Kiwi")
    assert read("Regal,Ware,Preis\nObst,Kiwi,2\nObst,Feige,3") is None

    fish = read(
        "taxonID,scientificName,taxonRank,genus,family,license\n"
        't1,"Perca fluviatilis Linnaeus, 1758",species,Perca,Percidae,CC0\n'
        't2,"Sander Oken, 1817",genus,Sander,Percidae,CC0',
        checklist,
    )
    assert fish.path("Perca fluviatilis") == fish.path("t1") and fish.path("t2") == (
        "Percidae",
        "Sander",
    )
