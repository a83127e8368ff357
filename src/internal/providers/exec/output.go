package exec

import (
	"bytes"
	"fmt"
	"io"
)

// Limits on each stream. The end is kept longer, since that is where failures are.
const (
	keptHead  = 16 << 10
	keptTail  = 48 << 10
	maxOutput = 256 << 20
)

// output is the start and the end of a stream.
type output struct {
	head, tail []byte
	size       int64
}

// gather closes the stream at its end or its limit, which stops whoever writes it.
func (o *output) gather(stream io.ReadCloser, also io.Writer) {
	defer stream.Close()
	_, _ = io.Copy(io.MultiWriter(o, also), io.LimitReader(stream, maxOutput+1))
}

func (o *output) Write(data []byte) (int, error) {
	n := min(len(data), keptHead-len(o.head))
	o.head, o.tail, o.size = append(o.head, data[:n]...), append(o.tail, data[n:]...), o.size+int64(len(data))
	if len(o.tail) > 2*keptTail {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keptTail:]...)
	}
	return len(data), nil
}

// String cuts at line ends, where one is near.
func (o *output) String() string {
	const near = 2 << 10
	if o.size <= keptHead+keptTail {
		return string(o.head) + string(o.tail)
	}
	head, tail := o.head, o.tail[len(o.tail)-keptTail:]
	if end := bytes.LastIndexByte(head, '\n'); end >= len(head)-near {
		head = head[:end+1]
	}
	tail = tail[bytes.IndexByte(tail[:near], '\n')+1:]
	cut := o.size - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[%d bytes were cut here. To see them, send the output to a file and read that.]\n%s", head, cut, tail)
}
