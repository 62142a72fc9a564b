"""The public names and signatures. Run this file to write them to public_api.txt."""

import inspect
import pkgutil
from importlib import import_module
from pathlib import Path

import click

import hiersim_nb

LIST = Path(__file__).with_name("public_api.txt")
ALL_MODULES = [m.name for m in pkgutil.walk_packages(hiersim_nb.__path__, "hiersim_nb.")]
MODULES = ["hiersim_nb", *(m for m in ALL_MODULES if m.count(".") == 1 and "._" not in m)]


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def describe_class(name, cls):
    yield name + ("" if issubclass(cls, Exception) else signature(cls))
    for key, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        ours = callable(function) and str(getattr(function, "__module__", "")).startswith("hiersim")
        if ours and not key.startswith("_"):
            yield f"{name}.{key}" + ("" if isinstance(member, property) else signature(function))


def describe_commands(group):
    for name, command in group.commands.items():
        for parameter in command.params:
            choices = "|".join(getattr(parameter.type, "choices", []))
            yield f"hiersim {name} {' '.join(parameter.opts)} {choices}".strip()


def public_api():
    for module in map(import_module, MODULES):
        for key in sorted(module.__all__):
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if module is hiersim_nb:  # described under its own module
                yield from [] if inspect.ismodule(value) else [name]
            elif isinstance(value, click.Group):
                yield name
                yield from describe_commands(value)
            elif inspect.isclass(value):
                yield from describe_class(name, value)
            else:
                yield name + signature(value)


def test_the_public_names_and_signatures_are_those_listed():
    assert list(public_api()) == LIST.read_text().splitlines()


def test_everything_public_has_a_docstring():
    for module in map(import_module, MODULES):
        assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in public_api()))
