package tree

import (
	"bytes"
	"testing"
)

func TestUnkeyedIsNoPartOfTheKey(t *testing.T) {
	type leaf struct{ id int }
	type input struct {
		Static int
		Aside  Unkeyed
	}
	var w Walker[leaf]
	key := func(static int, aside any) []byte {
		leaves, key, err := w.FlattenKey(&input{static, Unkeyed{Value: aside}}, nil, nil)
		if err != nil || len(leaves) > 0 {
			t.Fatalf("got %v and %v", leaves, err)
		}
		return key
	}
	if !bytes.Equal(key(1, "text"), key(1, leaf{3})) || bytes.Equal(key(1, nil), key(2, nil)) {
		t.Error("want a key that depends on the static field alone")
	}
}
