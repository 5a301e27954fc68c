#!/usr/bin/env bats

@test "fi_info prints its version" {
    fi_info --version | grep '^libfabric: '
}

@test "the tcp provider has connected endpoints" {
    fi_info -p tcp -t FI_EP_MSG
}

@test "rxm gives reliable datagrams over tcp" {
    fi_info -p 'tcp;ofi_rxm' -t FI_EP_RDM
}

@test "an unknown provider is refused" {
    run fi_info -p no-such-provider
    [ "$status" -ne 0 ]
}

@test "the verbs provider finds a device" {
    fi_info -p verbs
}

@test "a provider takes GPU memory" {
    [ -e /proc/driver/nvidia/version ] || skip "no NVIDIA driver"
    fi_info -c FI_HMEM
}
