import yaml
from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from support.ros.client import check_clean, serving

from epigrad_ros.ros.client import NODE
from epigrad_ros.ros.runtime.isolation import start_node


def test_dumped_parameters_load_again_and_a_misspelt_one_is_named(visitor, tmp_path):
    with serving(visitor, max_joint_sped=0.2, command_joints=["a", "b"]) as node:
        names = visitor.call("list_parameters", kind=ListParameters).result.names
        values = visitor.call("get_parameters", kind=GetParameters, names=names).values
        assert "no parameter max_joint_sped, so it is ignored; did you mean max_joint_speed?" in node.output
    dumped = dict(zip(names, map(parameter_value_to_python, values), strict=True))
    (tmp_path / "dump.yaml").write_text(yaml.safe_dump({"/epigrad": {"ros__parameters": dumped}}))
    with start_node(NODE, {}, ros_arguments=["--params-file", str(tmp_path / "dump.yaml")]) as node:
        visitor.meet(node)
        assert visitor.call("get_parameters", kind=GetParameters, names=names).values == values
        assert "no parameter" not in node.output
        check_clean(node)
