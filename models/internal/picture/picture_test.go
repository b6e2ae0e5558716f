package picture

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// cases is what tools/reference/vision_cases.py writes.
type cases struct {
	Decoded      map[string][3]uint32 // width, height and checksum
	Preprocessed []struct {
		File     string
		Config   json.RawMessage
		Checksum uint32
	}
	files map[string][]byte
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readCases(t testing.TB) cases {
	c := cases{files: map[string][]byte{}}
	check(t, textfile.ReadJSON("testdata/cases.json", &c))
	archive, err := zip.OpenReader("testdata/pictures.zip")
	check(t, err)
	defer archive.Close()
	for name := range c.Decoded {
		c.files[name], err = fs.ReadFile(archive, name)
		check(t, err)
	}
	return c
}

func pixelsOf(p raster) []byte {
	pixels := make([]byte, 3*p.width*p.height)
	for y := range p.height {
		p.row(y, pixels[3*p.width*y:][:3*p.width])
	}
	return pixels
}

func decodeBytes(data []byte) (raster, error) { return decode(bytes.NewReader(data), new(scratch)) }

func TestPixelsArePillows(t *testing.T) {
	c := readCases(t)
	for name, want := range c.Decoded {
		p, err := decodeBytes(c.files[name])
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := [3]uint32{uint32(p.width), uint32(p.height), crc32.ChecksumIEEE(pixelsOf(p))}; got != want {
			t.Errorf("%s: the size and checksum are %v, not %v", name, got, want)
		}
	}
}

func TestInputsAreTransformers(t *testing.T) {
	c := readCases(t)
	for _, want := range c.Preprocessed {
		pre, err := NewPreprocessor(want.Config, "")
		check(t, err)
		pixels := make([]float32, 3*pre.Width*pre.Height)
		check(t, pre.Read(bytes.NewReader(c.files[want.File]), pixels))
		data, err := binary.Append(nil, binary.LittleEndian, pixels)
		check(t, err)
		if crc32.ChecksumIEEE(data) != want.Checksum {
			t.Errorf("%s differs with %s", want.File, want.Config)
		}
	}
}

func TestEveryKindOfImageKeepsItsColour(t *testing.T) {
	bounds, orange, grey := image.Rect(3, 5, 9, 8), []byte{255, 128, 0}, []byte{77, 77, 77}
	unseen := color.NRGBA{R: 255, G: 128}
	for _, c := range []struct {
		image draw.Image
		color color.Color
		want  []byte
	}{
		{image.NewGray16(bounds), color.Gray16{Y: 77<<8 | 200}, grey},
		{image.NewRGBA64(bounds), color.RGBA64{R: 0xffff, G: 0x80ff, B: 0xff, A: 0xffff}, orange},
		{image.NewNRGBA64(bounds), color.NRGBA64{R: 0xffff, G: 0x8000}, orange},
		{image.NewNRGBA(bounds), unseen, orange},
		{image.NewPaletted(bounds, color.Palette{unseen}), unseen, orange},
		{image.NewCMYK(bounds), color.CMYK{M: 127, Y: 255}, orange},
	} {
		for i := range bounds.Dx() * bounds.Dy() {
			c.image.Set(bounds.Min.X+i%bounds.Dx(), bounds.Min.Y+i/bounds.Dx(), c.color)
		}
		var file bytes.Buffer
		check(t, png.Encode(&file, c.image))
		direct := fromImage(c.image)
		saved, err := decodeBytes(file.Bytes())
		check(t, err)
		want := bytes.Repeat(c.want, bounds.Dx()*bounds.Dy())
		if !bytes.Equal(pixelsOf(direct), want) || !bytes.Equal(pixelsOf(saved), want) {
			t.Errorf("%T gives %v, and %v from a file", c.image, pixelsOf(direct)[:3], pixelsOf(saved)[:3])
		}
	}
}

func TestCutFilesAreRefused(t *testing.T) {
	for name, data := range readCases(t).files {
		// A baseline JPEG is whole without its last marker.
		for length := signatureBytes; length < len(data)-2; length += 7 {
			if _, err := decodeBytes(data[:length]); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%s at %d of %d bytes: %v", name, length, len(data), err)
			}
		}
	}
}

func TestRefusalsGiveTheirCause(t *testing.T) {
	files := readCases(t).files
	changed := func(name, after string, skip int, with string) []byte {
		data := slices.Clone(files[name])
		copy(data[bytes.Index(data, []byte(after))+skip:], with)
		return data
	}
	vast := changed("L.png", "IHDR", 4, "\x00\x00\x75\x30\x00\x00\x75\x30")
	binary.BigEndian.PutUint32(vast[29:], crc32.ChecksumIEEE(vast[12:29]))
	scans := files["420-progressive.jpg"]
	lastScan := scans[bytes.LastIndex(scans, []byte("\xff\xda")) : len(scans)-2]
	firstScan := scans[bytes.Index(scans, []byte("\xff\xda")):]
	firstScan = firstScan[:bytes.Index(firstScan, []byte("\xff\xc4"))]
	for want, data := range map[string][]byte{
		"is empty":              nil,
		"not a JPEG":            []byte("<html>Not found</html>"),
		"HEIC":                  []byte("\x00\x00\x00\x18ftypheic"),
		"30000 by 30000 pixels": vast,
		"65535 by 65535 pixels": changed("420.jpg", "\xff\xc0", 5, "\xff\xff\xff\xff"),
		"16383 by 16383 pixels": changed("lossy-alpha.webp", "\x9d\x01\x2a", 3, "\xff\x3f\xff\x3f"),
		"37 by 0 pixels":        changed("420.jpg", "\xff\xc0", 5, "\x00\x00"),
		"12 bits":               changed("420.jpg", "\xff\xc0", 4, "\x0c"),
		"arithmetic":            changed("420.jpg", "\xff\xc0", 1, "\xc9"),
		"restart marker":        changed("restarts.jpg", "\xff\xd1", 1, "\xd5"),
		"animation":             changed("lossy-alpha.webp", "ALPH", 0, "ANIM"),
		"more than 100 scans":   bytes.Replace(scans, firstScan, bytes.Repeat(firstScan, 101), 1),
		"cut off":               bytes.Replace(scans, lastScan, lastScan[:len(lastScan)/2], 1),
	} {
		if _, err := decodeBytes(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestSettingsAreRefusedByName(t *testing.T) {
	for config, want := range map[string]string{
		`{"do_pad": true}`: "do_pad",
		`{"resample": 5}`:  "resample",
		`{"size": {"shortest_edge": 8, "longest_edge": 9}}`: "longest_edge",
		`{"size": {"shortest_edge": 8}}`:                    "do_center_crop",
		`{"image_processor_type": "DetrImageProcessor"}`:    "Detr",
	} {
		_, err := NewPreprocessor([]byte(config), "ViT")
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", config, err)
		}
	}
	for _, config := range []string{`{"size": 99999}`, `{"size": "a"}`, `{"image_std": 0}`, `{"image_mean": [1, 2]}`} {
		if _, err := NewPreprocessor([]byte(config), "ViT"); err == nil {
			t.Errorf("%s is accepted", config)
		}
	}
}

func TestASliverIsRefused(t *testing.T) {
	pre, err := NewPreprocessor([]byte("{}"), "CLIP")
	check(t, err)
	err = pre.Convert(image.NewGray(image.Rect(0, 0, 60000, 1)), make([]float32, 3*224*224))
	if err == nil || !strings.Contains(err.Error(), "too thin") {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range readCases(f).files {
		f.Add(data)
	}
	pre, err := NewPreprocessor([]byte(`{"size": 5, "crop_size": 6}`), "CLIP")
	check(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		// Memory that is reused must not carry one image into the next.
		var results [2][3 * 6 * 6]float32
		for i := range results {
			s := new(scratch)
			for range 8 {
				s.buffers = append(s.buffers, bytes.Repeat([]byte{byte(200 * i)}, 1<<13))
			}
			p, err := decode(bytes.NewReader(data), s)
			if err != nil {
				return
			}
			check(t, pre.apply(p, results[i][:], s))
		}
		if results[0] != results[1] {
			t.Error("the result depends on what the memory held")
		}
	})
}

func BenchmarkPhoto(b *testing.B) {
	photo, random := image.NewRGBA(image.Rect(0, 0, 4000, 3000)), rand.New(rand.NewPCG(1, 2))
	for i := range photo.Pix {
		photo.Pix[i] = byte(i%photo.Stride/100 + random.IntN(24))
	}
	var file bytes.Buffer
	check(b, jpeg.Encode(&file, photo, &jpeg.Options{Quality: 90}))
	pre, err := NewPreprocessor([]byte("{}"), "CLIP")
	check(b, err)
	pixels := make([]float32, 3*pre.Width*pre.Height)
	for b.Loop() {
		check(b, pre.Read(bytes.NewReader(file.Bytes()), pixels))
	}
}
