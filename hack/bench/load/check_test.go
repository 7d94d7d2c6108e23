package load

import (
	"fmt"
	"net/netip"
	"testing"

	datav3 "github.com/envoyproxy/go-control-plane/envoy/data/accesslog/v3"
	accesslogv3 "github.com/envoyproxy/go-control-plane/envoy/service/accesslog/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
)

// decode fails for a field that the generated type does not have, as one of the wrong kind would be.
func decode(t *testing.T, encoded []byte, into proto.Message) {
	t.Helper()
	known := proto.Clone(into)
	if err := proto.Unmarshal(encoded, into); err != nil {
		t.Fatal(err)
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(encoded, known); err != nil || !proto.Equal(known, into) {
		t.Fatalf("unknown fields in %v (%v)", into, err)
	}
}

func TestEachSourceOfACheckVariesWithTheKey(t *testing.T) {
	policy := DealtFrom([]string{"first", "other"})
	r := encodeRequest(ExtAuthz(Check{
		Policy: policy.Placeholder, Slots: []Slot{policy},
		Path: "/" + Key, ClientIP: Address, Principal: Key, Headers: []string{"cookie", Key}, Claims: []string{"sub", Key},
	}, nil))
	for key, want := range map[int]struct{ address, policy string }{0: {"100.100.100.100", "first"}, 12_345_679: {"179.156.134.112", "other"}} {
		r.setKey(key)
		var check authv3.CheckRequest
		decode(t, r.body[grpcPrefix:], &check)
		a := check.GetAttributes()
		request, payloads := a.GetRequest().GetHttp(), a.GetMetadataContext().GetFilterMetadata()["envoy.filters.http.jwt_authn"]
		for i, got := range []string{
			request.GetPath()[1:], request.GetHeaders()[keyHeader], request.GetHeaders()["cookie"], a.GetSource().GetPrincipal(),
			payloads.GetFields()["payload"].GetStructValue().GetFields()["sub"].GetStringValue(),
		} {
			if got != fmt.Sprintf("ak_live_%010d", key) {
				t.Errorf("key %d: source %d has %q", key, i, got)
			}
		}
		address, _ := netip.ParseAddr(a.GetSource().GetAddress().GetSocketAddress().GetAddress())
		if got := a.GetContextExtensions()["policy"]; address.String() != want.address || got != want.policy {
			t.Errorf("key %d: got %s and %s, want %v", key, address, got, want)
		}
	}
}

func TestALogEntryBringsBackItsChecksMetadata(t *testing.T) {
	reply, err := proto.Marshal(&authv3.CheckResponse{DynamicMetadata: &structpb.Struct{Fields: map[string]*structpb.Value{"lease": structpb.NewBoolValue(true)}}})
	if err != nil {
		t.Fatal(err)
	}
	var logs accesslogv3.StreamAccessLogsMessage
	decode(t, finalEntry(reply), &logs)
	common := logs.GetHttpLogs().GetLogEntry()[0].GetCommonProperties()
	fields := common.GetMetadata().GetFilterMetadata()["envoy.filters.http.ext_authz"].GetFields()
	if common.GetAccessLogType() != datav3.AccessLogType_DownstreamEnd || !fields["lease"].GetBoolValue() {
		t.Errorf("got %v", common)
	}
}
