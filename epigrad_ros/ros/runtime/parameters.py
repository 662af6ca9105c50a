"""A dataclass as a node's parameters: declared, described and checked."""

import dataclasses
import difflib
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from epigrad_ros.errors import EpigradError

UNSET = ""  # for an empty list, which a parameter file can hold neither as null nor as []
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def declare[Values](node: Node, kind: type[Values]) -> Values:
    """Declare the fields of `kind` on `node`, and return their values. The live ones are kept up to date."""
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    values = kind(**{name: _checked(field, _declared(node, field)) for name, field in fields.items()})

    for name in node._parameter_overrides.keys() - {*fields, *node._parameters}:  # rclpy has no public list of them
        if not name.startswith("qos_overrides."):
            guess = "".join(f"; did you mean {close}?" for close in difflib.get_close_matches(name, fields, 1))
            node.get_logger().warning(f"There is no parameter {name}, so it is ignored{guess or '.'}")

    def change(parameters: list[Parameter]) -> SetParametersResult:
        try:
            changes = {each.name: _checked(fields[each.name], each.value) for each in parameters if each.name in fields}
            kind(**{**vars(values), **changes})
        except EpigradError as error:
            return SetParametersResult(successful=False, reason=str(error))
        vars(values).update(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)
    return values


def _declared(node: Node, field: dataclasses.Field[Any]) -> Any:
    bounds = field.metadata["bounds"]
    descriptor = ParameterDescriptor(
        description=field.metadata["description"],
        additional_constraints=f"from {bounds[0]} to {bounds[1]}" if bounds else "",
        read_only=not field.metadata["live"],
        dynamic_typing=True,  # so that 30 does for 30.0, and a list may be left out
    )
    return node.declare_parameter(field.name, UNSET if field.metadata["of"] else field.default, descriptor).value


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    name = field.name
    if kind := field.metadata["of"]:
        if value != UNSET and isinstance(value, str | int | float):
            raise EpigradError(f"parameter {name} is {value!r}; expected a list")
        return tuple(_typed(f"{name} entry {index}", each, kind) for index, each in enumerate(value or ()))
    value = _typed(name, value, type(field.default))
    if (bounds := field.metadata["bounds"]) and not bounds[0] <= value <= bounds[1]:
        raise EpigradError(f"parameter {name} is {value}; expected {bounds[0]} to {bounds[1]}")
    return value


def _typed(name: str, value: Any, kind: Any) -> Any:
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise EpigradError(f"parameter {name} is {value!r}; expected {_KINDS[kind]}")
    return kind(value)
