package load

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

const (
	bufferSize     = 1 << 16
	initialWindow  = 65535
	receiveWindow  = 1 << 30
	acknowledgeAt  = 1 << 20
	hpackTableSize = 4096
)

// A client drives one HTTP/2 connection from one goroutine, with no gRPC library, so that it
// costs far less than the server that it measures.
type client struct {
	api      API
	request  *request
	inFlight int
	beat     time.Duration
	nextKey  func() (key int, ok bool)
	log      *accessLog // nil if none is sent
	result   Result

	reader  *bufio.Reader
	writer  *bufio.Writer
	framer  *http2.Framer
	decoder *hpack.Decoder

	calls      map[uint32]call
	nextStream uint32
	sendWindow int
	unacked    uint32
	sawSuccess bool // in the header block that was decoded last
	outOfKeys  bool
}

type call struct {
	key     int
	start   time.Time
	verdict Verdict
}

func newClient(conn net.Conn, api API, inFlight int, nextKey func() (int, bool)) *client {
	c := &client{
		api: api, request: encodeRequest(api), inFlight: inFlight, nextKey: nextKey,
		reader: bufio.NewReaderSize(conn, bufferSize), writer: bufio.NewWriterSize(conn, bufferSize),
		calls: map[uint32]call{}, nextStream: 1, sendWindow: initialWindow,
	}
	c.framer = http2.NewFramer(c.writer, c.reader)
	c.framer.SetReuseFrames()
	c.decoder = hpack.NewDecoder(hpackTableSize, func(field hpack.HeaderField) {
		c.sawSuccess = c.sawSuccess || field.Name == api.success.Name && field.Value == api.success.Value
	})
	return c
}

// run returns when the keys have run out and every call has ended.
func (c *client) run() error {
	_, err := c.writer.WriteString(http2.ClientPreface)
	err = errors.Join(err, c.framer.WriteSettings(), c.framer.WriteWindowUpdate(0, receiveWindow))
	for err == nil {
		if c.reader.Buffered() == 0 { // about to block: refill the pipeline with one write
			if err := c.refill(); err != nil || c.outOfKeys && len(c.calls) == 0 {
				return err
			}
		}
		err = c.receive()
	}
	return err
}

func (c *client) refill() error {
	if c.beat > 0 {
		if len(c.calls) > 0 {
			return c.writer.Flush()
		}
		time.Sleep(time.Until(time.Now().Truncate(c.beat).Add(c.beat)))
	}
	now := time.Now()
	for len(c.calls) < c.inFlight && c.sendWindow >= len(c.request.body) {
		key, ok := c.nextKey()
		if !ok {
			c.outOfKeys = true
			break
		}
		if err := c.send(key, now); err != nil {
			return err
		}
	}
	return c.writer.Flush()
}

func (c *client) send(key int, now time.Time) error {
	stream, body := c.nextStream, c.request.body
	c.nextStream += 2
	c.sendWindow -= len(body)
	c.calls[stream] = call{key: key, start: now, verdict: verdict(c.api.judge == nil, false)}
	c.request.setKey(key)
	err := c.framer.WriteHeaders(http2.HeadersFrameParam{
		StreamID: stream, BlockFragment: c.request.headers(stream), EndHeaders: true, EndStream: body == nil,
	})
	if err != nil || body == nil {
		return err
	}
	return c.framer.WriteData(stream, true, body)
}

func (c *client) receive() error {
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		return c.receiveHeaders(f)
	case *http2.DataFrame:
		return c.receiveData(f)
	case *http2.RSTStreamFrame:
		c.finish(f.StreamID, false)
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.sendWindow += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if !f.IsAck() {
			return c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return c.framer.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		return fmt.Errorf("GOAWAY %v %s", f.ErrCode, f.DebugData())
	}
	return nil
}

func (c *client) receiveHeaders(f *http2.HeadersFrame) error {
	c.sawSuccess = false
	_, err := c.decoder.Write(f.HeaderBlockFragment())
	if f.StreamEnded() {
		c.finish(f.StreamID, c.sawSuccess)
	}
	return err
}

// receiveData leaves a reply that is split over frames as Failed.
func (c *client) receiveData(f *http2.DataFrame) error {
	if pending, open := c.calls[f.StreamID]; open && c.api.judge != nil && isWholeMessage(f.Data()) {
		reply := f.Data()[grpcPrefix:]
		pending.verdict = c.api.judge(pending.key, reply)
		c.calls[f.StreamID] = pending
		if c.log != nil {
			if err := c.log.report(reply); err != nil {
				return err
			}
		}
	}
	if f.StreamEnded() {
		c.finish(f.StreamID, false)
	}
	if c.unacked += f.Length; c.unacked < acknowledgeAt {
		return nil
	}
	increment := c.unacked
	c.unacked = 0
	return c.framer.WriteWindowUpdate(0, increment)
}

func isWholeMessage(data []byte) bool {
	return len(data) >= grpcPrefix && int(binary.BigEndian.Uint32(data[1:])) == len(data)-grpcPrefix
}

func (c *client) finish(stream uint32, succeeded bool) {
	ended, open := c.calls[stream]
	if !open {
		return
	}
	delete(c.calls, stream)
	if !succeeded {
		ended.verdict = Failed
	}
	c.result.Count[ended.verdict]++
	c.result.Latencies = append(c.result.Latencies, time.Since(ended.start))
}
