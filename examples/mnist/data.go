package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tenon-ml/tenon"
)

const (
	largestFile  = 1 << 30
	smallestSide = 4 // the model halves an image twice
)

// dataset is bytes: images {batch, row, column} and labels {batch}.
type dataset struct{ Images, Labels tenon.Tensor }

func (d dataset) size() int { return d.Labels.Size(Batch) }

// readDataset reads the two files of a part, which is "train" or "t10k".
func readDataset(folder, part string) (d dataset, err error) {
	d.Images, err = readIDX(folder, part+"-images", Batch, Row, Column)
	if err != nil {
		return d, err
	}
	d.Labels, err = readIDX(folder, part+"-labels", Batch)
	if err != nil {
		return d, err
	}
	switch {
	case d.size() == 0 || d.size() != d.Images.Size(Batch):
		err = fmt.Errorf("%s has %d %s images and %d labels", folder, d.Images.Size(Batch), part, d.size())
	case min(d.Images.Size(Row), d.Images.Size(Column)) < smallestSide:
		err = fmt.Errorf("the images %v in %s are less than %d pixels across", d.Images.Shape(), folder, smallestSide)
	}
	return d, err
}

// readIDX finds a file under any of the names that it goes by.
func readIDX(folder, stem string, axes ...tenon.Axis) (tenon.Tensor, error) {
	for _, ending := range []string{"-idx%d-ubyte", "-idx%d-ubyte.gz", ".idx%d-ubyte", ".idx%d-ubyte.gz"} {
		path := filepath.Join(folder, stem+fmt.Sprintf(ending, len(axes)))
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return tenon.Tensor{}, err
		}
		defer file.Close()
		t, err := parseIDX(bufio.NewReader(file), len(axes))
		if err != nil {
			return t, fmt.Errorf("%s: %w", path, err)
		}
		return t.Named(axes...), nil
	}
	const advice = "install dataset-fashion-mnist, or give -data"
	return tenon.Tensor{}, fmt.Errorf("%s has no %s-idx%d-ubyte, gzipped or not; %s", folder, stem, len(axes), advice)
}

// parseIDX reads unsigned bytes, after a header of their type, their rank and their sizes.
func parseIDX(file *bufio.Reader, rank int) (t tenon.Tensor, err error) {
	var r io.Reader = file
	if start, _ := file.Peek(2); bytes.Equal(start, []byte{0x1f, 0x8b}) {
		r, err = gzip.NewReader(file)
		if err != nil {
			return t, err
		}
	}
	header := make([]int32, 1+rank)
	if err := binary.Read(r, binary.BigEndian, header); err != nil || int(header[0]) != 0x0800+rank {
		return t, fmt.Errorf("not an IDX file of bytes with %d axes", rank)
	}
	sizes := make([]int, rank)
	for i := range sizes {
		sizes[i] = int(header[i+1])
	}
	shape := tenon.NewShape(tenon.U8, sizes...)
	if shape.Err() != nil || shape.Bytes() > largestFile {
		return t, fmt.Errorf("the sizes %v are not those of 0 to %d bytes", sizes, largestFile)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(shape.Bytes())+1))
	if err != nil {
		return t, err
	}
	if len(data) != shape.Bytes() {
		return t, fmt.Errorf("the data does not have the %d bytes that the sizes %v call for", shape.Bytes(), sizes)
	}
	return tenon.Wrap(data, sizes...), nil
}
