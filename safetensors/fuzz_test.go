package safetensors

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/tenon-ml/tenon"
)

// FuzzParse requires that the tensors of whatever parses fill the data exactly, and load or are unsupported.
func FuzzParse(f *testing.F) {
	seed, err := os.ReadFile("testdata/python.safetensors")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add([]byte("\x37\x00\x00\x00\x00\x00\x00\x00" + `{"a":{"dtype":"U8","shape":[1,2],"data_offsets":[0,2]}}xy`))
	f.Fuzz(func(t *testing.T, file []byte) {
		c, err := parseFile(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		total := 0
		for _, r := range c.records {
			s := c.stored(r, nil)
			total += s.Bytes
			shape, err := s.shape()
			if err == nil {
				_, err = tenon.Bytes(tenon.FromBytes(file[s.offset:][:s.Bytes], shape, nil))
			}
			if err != nil && !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%q of sizes %v: %v", r.name, s.Sizes, err)
			}
		}
		if int64(total) != c.dataBytes {
			t.Errorf("the tensors take %d of %d bytes", total, c.dataBytes)
		}
	})
}
