package audio_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tenon-ml/tenon/audio"
)

// cases returns the files of tools/reference/audio_cases.py.
func cases(t testing.TB) map[string][]byte {
	archive, err := zip.OpenReader("testdata/cases.zip")
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	files := map[string][]byte{}
	for _, file := range archive.File {
		files[file.Name], err = fs.ReadFile(archive, file.Name)
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func isRecording(name string) bool { return filepath.Ext(name) != "" && filepath.Ext(name) != ".f32" }

func floats(data []byte) []float32 {
	values := make([]float32, len(data)/4)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return values
}

func pipe(data []byte) io.Reader { return iotest.HalfReader(bytes.NewReader(data)) }

func readAll(from io.Reader, opts audio.Options) ([]float32, error) {
	r, err := audio.NewReader(from, opts)
	if err != nil {
		return nil, err
	}
	var samples []float32
	for piece := make([]float32, 777); ; {
		n, err := r.Read(piece)
		samples = append(samples, piece[:n]...)
		switch {
		case errors.Is(err, io.EOF) && r.Len() >= 0 && r.Len() != int64(len(samples)):
			panic("Len is not the number of samples")
		case errors.Is(err, io.EOF):
			return samples, nil
		case err != nil:
			return nil, err
		}
	}
}

func expectClose(t *testing.T, name string, got, want []float32, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		t.Errorf("%s: %d samples, want %d", name, len(got), len(want))
		return
	}
	worst := 0.0
	for i := range got {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	if !(worst <= tolerance) {
		t.Errorf("%s: off by %.2g", name, worst)
	}
}

func expectSamples(t *testing.T, name string, data []byte, want []float32) {
	t.Helper()
	tolerance := 1e-7
	if strings.Contains(name, "mp3") {
		tolerance = 1e-5
	}
	for _, from := range []io.Reader{bytes.NewReader(data), pipe(data)} {
		got, err := readAll(from, audio.Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		expectClose(t, name, got, want, tolerance)
	}
}

func TestSamplesAreThoseOfOtherDecoders(t *testing.T) {
	files := cases(t)
	for name, data := range files {
		want, isLossy := files[name+".f32"]
		if !isLossy {
			want = files["source.wav.f32"]
		}
		if isRecording(name) {
			expectSamples(t, name, data, floats(want))
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	files := cases(t)
	wav, source := string(files["source.wav"]), floats(files["source.wav.f32"])
	id3 := "ID3\x04\x00\x00\x00\x00\x01\x00" + strings.Repeat("\xff\xfb", 64)
	id3v1 := "TAG" + strings.Repeat(" ", 125)
	for name, data := range map[string]string{
		"odd chunk":       wav[:36] + "note\x03\x00\x00\x00abc\x00" + wav[36:],
		"unpadded chunk":  wav[:36] + "note\x03\x00\x00\x00abc" + wav[36:],
		"trailing chunk":  wav + "LIST\x04\x00\x00\x00INFO",
		"sizes of zero":   "RIFF\x00\x00\x00\x00" + wav[8:40] + "\x00\x00\x00\x00" + wav[44:],
		"SoX's pipe":      wav[:40] + "\x00\xf0\xff\x7f" + wav[44:],
		"tagged FLAC":     id3 + string(files["mid_side.flac"]) + id3v1,
		"tag after piped": string(files["piped.flac"]) + id3v1,
	} {
		expectSamples(t, name, []byte(data), source)
	}
	mp3, sound := string(files["44100.mp3"]), floats(files["44100.mp3.f32"])
	expectSamples(t, "two tags on mp3", []byte(id3+mp3), sound)
	expectSamples(t, "APE tag on mp3", []byte(mp3[:len(mp3)-128]+"APETAGEX"+id3[10:]), sound)
	expectSamples(t, "padded mp3", []byte(id3+"\x00\x00\x00"+string(files["bare.mp3"])), floats(files["bare.mp3.f32"]))
	expectSamples(t, "joined mp3", []byte(mp3+mp3), slices.Concat(sound, sound))
}

func TestCutOffRecordings(t *testing.T) {
	files := cases(t)
	for _, name := range []string{"source.wav", "rf64-double.wav", "mid_side.flac", "unjoined.mp3"} {
		data := files[name]
		for _, size := range []int{20, len(data) - 960, len(data) - 700, len(data) - 1} {
			_, err := audio.NewReader(bytes.NewReader(data[:size]), audio.Options{})
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("opening %d bytes of %s: %v", size, name, err)
			}
			if _, err := readAll(pipe(data[:size]), audio.Options{}); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("reading %d bytes of %s: %v", size, name, err)
			}
		}
	}
}

func TestASourcesErrorIsNoEnd(t *testing.T) {
	files := cases(t)
	for _, name := range []string{"piped.wav", "piped.flac", "bare.mp3"} {
		dropped := io.MultiReader(bytes.NewReader(files[name]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := readAll(dropped, audio.Options{}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	files := cases(t)
	changed := func(name string, at int, to string) string {
		data := slices.Clone(files[name])
		copy(data[(at+len(data))%len(data):], to)
		return string(data)
	}
	for cause, data := range map[string]string{
		"is empty":               "",
		"not a WAV, FLAC or MP3": "Dear reader,",
		"is Ogg":                 "OggS\x00\x02",
		"MP4 or M4A":             "\x00\x00\x00\x20ftypM4A ",
		"Layer 2":                "\xff\xfd\x90\x00",
		"encoding 0x11":          changed("source.wav", 20, "\x11"),
		"0 channels":             changed("source.wav", 22, "\x00"),
		"rate is 1 Hz":           changed("source.wav", 24, "\x01\x00"),
		"NaN":                    changed("wavex-float.wav", -4, "\xff\xff\xff\x7f"),
		"checksum":               changed("piped.flac", -2, "ab"),
		"a frame is missing":     changed("bare.mp3", 0, "") + "abc" + string(files["bare.mp3"]),
		"rate changes":           string(files["8000.mp3"]) + string(files["16000.mp3"]),
		"limit of 256 MiB":       "ID3\x04\x00\x00\x7f\x7f\x7f\x7f",
	} {
		if _, err := readAll(pipe([]byte(data)), audio.Options{}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}

func TestLongRecordingsAreRefused(t *testing.T) {
	files, opts := cases(t), audio.Options{MaxDuration: 10 * time.Millisecond}
	for _, name := range []string{"piped.wav", "24.flac", "bare.mp3"} {
		_, opening := audio.NewReader(bytes.NewReader(files[name]), opts)
		_, reading := readAll(pipe(files[name]), opts)
		for _, err := range []error{opening, reading} {
			if err == nil || !strings.Contains(err.Error(), "limit of 10ms") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestLoad(t *testing.T) {
	files, path := cases(t), filepath.Join(t.TempDir(), "misnamed.wav")
	if err := os.WriteFile(path, files["mid_side.flac"], 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := audio.Load(t.Context(), path, audio.Options{Rate: 16000})
	want, wantErr := audio.Resample(t.Context(), floats(files["source.wav.f32"]), 24000, 16000)
	if err := errors.Join(err, wantErr); err != nil {
		t.Fatal(err)
	}
	expectClose(t, path, got, want, 1e-7)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := audio.Load(ctx, path, audio.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func FuzzRead(f *testing.F) {
	for name, data := range cases(f) {
		if isRecording(name) {
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		opts := audio.Options{MaxDuration: 10 * time.Second}
		whole, err := readAll(bytes.NewReader(data), opts)
		piped, pipeErr := readAll(pipe(data), opts)
		if err == nil && (pipeErr != nil || !slices.Equal(whole, piped)) {
			t.Errorf("a file gives %d samples, and a pipe %d others: %v", len(whole), len(piped), pipeErr)
		}
	})
}
