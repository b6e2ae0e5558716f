package lru

import "testing"

func TestMemoComputesEachValueOnce(t *testing.T) {
	const addresses = 4 << memoBits // so that many share a slot
	var m Memo[uintptr]
	computed := 0
	for range 2 {
		for address := range uintptr(addresses) {
			if got := *m.Get(address, func() uintptr { computed++; return 3 * address }); got != 3*address {
				t.Fatalf("address %d has %d", address, got)
			}
		}
	}
	if computed != addresses {
		t.Errorf("computed %d values for %d addresses", computed, addresses)
	}
}
