package authz

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	"google.golang.org/protobuf/proto"

	"headgate.dev/headgate/internal/policy"
)

// Field numbers in a CheckRequest.
const (
	requestAttributes = 1

	attributeSource        = 1
	attributeRequest       = 4
	attributeContext       = 10
	attributeMetadata      = 11
	attributeRouteMetadata = 13

	peerAddress   = 1
	peerPrincipal = 4
	addressSocket = 1
	socketAddress = 2

	requestHTTP    = 2
	httpMethod     = 2
	httpHeaders    = 3
	httpPath       = 4
	httpHost       = 5
	httpHeaderMap  = 13
	headerMapEntry = 1
	headerRawValue = 3
)

// scanRequest fills in r from a CheckRequest, and returns its encoded metadata. Both point into message.
func scanRequest(message scanner, r *policy.Request) (metadata []byte, err error) {
	for s := message.inner(requestAttributes); s.next(); {
		switch s.field() {
		case attributeSource:
			peer := s.enter()
			r.Peer = peer.inner(peerAddress).inner(addressSocket).inner(socketAddress).text()
			r.Principal = peer.inner(peerPrincipal).text()
		case attributeRequest:
			scanHTTP(s.enter().inner(requestHTTP), r)
		case attributeContext:
			name, value := s.entry()
			r.Context = append(r.Context, policy.Field{Name: name, Value: value.text()})
		case attributeMetadata:
			metadata = s.payload
		case attributeRouteMetadata:
			r.Route = scanRoute(s.enter())
		}
	}
	return metadata, message.err()
}

func scanHTTP(s scanner, r *policy.Request) {
	for s.next() {
		switch s.field() {
		case httpMethod:
			r.Method = view(s.payload)
		case httpPath:
			r.Path = view(s.payload)
		case httpHost:
			r.Host = view(s.payload)
		case httpHeaders:
			r.Headers = append(r.Headers, scanHeader(s.enter()))
		case httpHeaderMap: // with encode_raw_headers
			for headers := s.enter(); headers.find(headerMapEntry); {
				r.Headers = append(r.Headers, scanHeader(headers.enter()))
			}
		}
	}
}

// scanHeader reads a map's entry or a HeaderValue, which differ only in that the latter may be raw.
func scanHeader(s scanner) (header policy.Field) {
	for s.next() {
		switch s.field() {
		case entryKey:
			header.Name = view(s.payload)
		case entryValue, headerRawValue:
			header.Value = view(s.payload)
		}
	}
	return header
}

// scanRoute reads what Envoy Gateway says of the object that a route came from.
func scanRoute(metadata scanner) (route policy.Target) {
	resources := metadata.lookUp(metadataFilters, "envoy-gateway").lookUp(structFields, "resources")
	for fields := resources.inner(valueList).inner(listValues).inner(valueStruct); fields.find(structFields); {
		switch name, value := fields.entry(); name {
		case "kind":
			route.Kind = value.inner(valueString).text()
		case "namespace":
			route.Namespace = value.inner(valueString).text()
		case "name":
			route.Name = value.inner(valueString).text()
		case "sectionName":
			route.Section = value.inner(valueString).text()
		}
	}
	return route
}

func decodeMetadata(encoded []byte) (map[string]any, error) {
	var metadata corev3.Metadata
	if err := proto.Unmarshal(encoded, &metadata); err != nil {
		return nil, err
	}
	byFilter := make(map[string]any, len(metadata.GetFilterMetadata()))
	for filter, values := range metadata.GetFilterMetadata() {
		byFilter[filter] = values.AsMap()
	}
	return byFilter, nil
}
