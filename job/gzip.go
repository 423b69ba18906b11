package job

import (
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// compressors are reused, since each holds a megabyte of tables.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, 3) // The level is valid.
	return w
}}

// Compress gzips what write produces.
func Compress(w io.Writer, write func(io.Writer) error) error { return compress(w, "", write) }

func compress(w io.Writer, name string, write func(io.Writer) error) error {
	zipped, _ := compressors.Get().(*gzip.Writer)
	zipped.Reset(w)
	zipped.Name = name
	defer compressors.Put(zipped)
	defer zipped.Reset(nil)
	if err := write(zipped); err != nil {
		return err
	}
	return zipped.Close()
}

// Decompress passes the content of a gzip stream to read.
func Decompress(r io.Reader, read func(io.Reader) error) error {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return err
	}
	return read(unzipped)
}
