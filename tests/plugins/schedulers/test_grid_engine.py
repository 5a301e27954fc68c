import os

import pytest

from plugins.launch.ranks import ini, mpi_prefix, passed, ranks


@pytest.mark.parametrize("mpi", ["system", "ompi5"])
def test_mpirun_sees_only_its_share_of_the_job(mtt, require, mpi):
    """Without `-np`, it starts a rank on each slot that it knows of."""
    hosts = mtt.write("pe_hostfile", f"{os.uname().nodename} 2 all.q UNDEFINED\n")
    mtt.env |= {"JOB_ID": "7", "PE_HOSTFILE": str(hosts), "SGE_ROOT": str(mtt.folder), "ARC": "none", "QUEUE": "all.q"}
    mtt.env["OMPI_MCA_plm_rsh_disable_qrsh"] = mtt.env["PRTE_MCA_plm_ssh_disable_qrsh"] = "1"
    path = ini(mtt, "exec = mpirun ./where", "np = 1\nargv = &enumerate(a, b)", mpi_prefix(mpi, require))
    assert [len(ranks(test)) for test in passed(mtt.run(path, "-j", "auto"))] == [1, 1]
