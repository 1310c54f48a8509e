"""A Ray node with one CPU, on loopback: the head, or one that joins the given address. It lasts until its input ends.

The head comes from `ray.init`, since `ray start` and Ray's own test cluster report to Ray's makers.
"""

import os
import sys

from pppl.jobs.cluster import local_environment

if __name__ == "__main__":
    with local_environment() as variables:
        os.environ.update(variables)
        import ray
        from ray._private.node import Node
        from ray._private.parameter import RayParams

        small = {"num_cpus": 1, "object_store_memory": 100 << 20}
        if address := "".join(sys.argv[1:]):
            node = Node(RayParams(gcs_address=address, node_ip_address="127.0.0.1", **small), head=False)
        else:
            address = ray.init("local", include_dashboard=False, **small).address_info["gcs_address"]
        print(address, flush=True)
        sys.stdin.read()
        ray.shutdown()
