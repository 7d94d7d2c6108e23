package load

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Each request in the access log ended with status 200, and with LoggedTokens in the response header TokensHeader.
const (
	TokensHeader = "x-tokens"
	LoggedTokens = 1000
)

// An accessLog is the stream of one Envoy worker: a connection of its own, and a message for each entry.
// A server that falls behind stalls it, and with it the checks.
type accessLog struct {
	conn   *grpc.ClientConn
	stream grpc.ClientStream
}

func openAccessLog(ctx context.Context, addr netip.AddrPort) (*accessLog, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, "/envoy.service.accesslog.v3.AccessLogService/StreamAccessLogs")
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &accessLog{conn, stream}, nil
}

// report sends the final entry of the request that got this CheckResponse.
func (l *accessLog) report(reply []byte) error {
	var encoded emptypb.Empty
	encoded.ProtoReflect().SetUnknown(finalEntry(reply))
	return l.stream.SendMsg(&encoded)
}

// finalEntry returns a StreamAccessLogsMessage with one entry.
func finalEntry(reply []byte) []byte {
	metadata := message(17, entry("envoy.filters.http.ext_authz", findMessage(reply, 4), checkDuration)) // dynamic_metadata
	return message(2, message(1, message(1, commonBefore, metadata, commonAfter), exchange))
}

// finish returns once the server has read every entry.
func (l *accessLog) finish() error {
	return errors.Join(l.stream.CloseSend(), l.stream.RecvMsg(new(emptypb.Empty)))
}

// The parts of an HTTPAccessLogEntry that never change.
var (
	checkDuration = entry("ext_authz_duration", []byte{2<<3 | 1, 0, 0, 0, 0, 0, 0, 0, 0}) // number_value: 0

	// Addresses, the start, seven timings and the cluster.
	commonBefore = slices.Concat(
		message(2, socketAddress(browserIP, 51544)), message(3, socketAddress("10.244.1.17", 8443)),
		message(5, number(1, uint64(time.Now().Unix())), number(2, 123456789)),
		message(6, micros(40)), message(7, micros(400)), message(8, micros(410)), message(9, micros(2400)),
		message(10, micros(2450)), message(11, micros(2460)), message(12, micros(2500)),
		message(13, socketAddress("10.244.2.31", 8000)), message(14, socketAddress("10.244.1.17", 40112)), text(15, "backend"))

	// The direct peer, the duration, attempts, the stream's id, bytes each way, and the type DownstreamEnd.
	commonAfter = slices.Concat(
		message(20, socketAddress(browserIP, 51544)), message(23, micros(2550)), number(24, 1),
		text(26, requestID),
		number(29, 310), number(30, 940), number(31, 990), number(32, 280), number(33, 6))

	// The protocol, the request and the response.
	exchange = slices.Concat(number(2, 3),
		message(3, number(1, 1), text(2, "https"), text(3, browserHost), text(5, browserPath), text(6, userAgent),
			text(7, referer), text(8, browserIP), text(9, requestID), number(11, 940)),
		message(4, message(1, number(1, http.StatusOK)), number(2, 180), number(3, 120),
			pair(4, TokensHeader, strconv.Itoa(LoggedTokens)), text(6, "via_upstream")))
)

// micros encodes a Duration of under a second.
func micros(n uint64) []byte { return number(2, n*1000) }
