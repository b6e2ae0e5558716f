package seq2seq

import "testing"

func TestSpacesCloseAcrossPieces(t *testing.T) {
	var closer spaceCloser
	got := ""
	for _, r := range "Café , is n't it ? John ' s here . I 'm ." {
		got += closer.add(string(r))
	}
	if got += closeSpaces(closer.held); got != "Café, isn't it? John's here. I'm." {
		t.Errorf("got %q", got)
	}
}
