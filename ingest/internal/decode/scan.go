package decode

import "net/http"

// scanAudit fills a record as [parse] would, in a fraction of the time, from JSON with no
// space between its tokens. It leaves anything unusual, valid or not, to parse, by failing.
// FuzzScanAudit holds the two to the same result.
//
// Each object's fields are tried in the order in which the API server writes them. Any
// other order takes more rounds.
func (s *scanner) scanAudit(record *auditRecord) {
	for s.need('{'); !s.closes(); {
		from := s.at
		if s.literal(`"kind":"Event","apiVersion":"audit.k8s.io/v1"`) {
			record.Kind, record.APIVersion = "Event", "audit.k8s.io/v1"
			s.endField()
		}
		if s.literal(`"level":`) {
			record.Level = s.textField()
		}
		if s.literal(`"auditID":`) {
			record.AuditID = s.textField()
		}
		if s.literal(`"stage":`) {
			record.Stage = s.textField()
		}
		if s.literal(`"requestURI":`) {
			record.RequestURI = s.textField()
		}
		if s.literal(`"verb":`) {
			record.Verb = s.textField()
		}
		if s.literal(`"user":`) {
			s.cachedUser(record)
			s.endField()
		}
		if s.literal(`"impersonatedUser":`) {
			s.user(&record.ImpersonatedUser.Username, nil)
			s.endField()
		}
		if s.literal(`"sourceIPs":`) {
			record.SourceIPs[0] = s.firstText()
			s.endField()
		}
		if s.literal(`"userAgent":`) {
			record.UserAgent = s.textField()
		}
		if s.literal(`"objectRef":`) {
			s.objectRef(&record.ObjectRef)
			s.endField()
		}
		if s.literal(`"responseStatus":`) {
			s.status(&record.ResponseStatus)
			s.endField()
		}
		if s.literal(`"requestObject":`) {
			record.RequestObject = s.rawField()
		}
		if s.literal(`"responseObject":`) {
			record.ResponseObject = s.rawField()
		}
		if s.literal(`"requestReceivedTimestamp":`) {
			record.ReceivedAt = s.textField()
		}
		if s.literal(`"stageTimestamp":`) {
			record.StageAt = s.textField()
		}
		if s.literal(`"annotations":`) {
			s.cachedAnnotations(record)
			s.endField()
		}
		if s.at == from {
			s.rareField(record)
		}
	}
	record.isTame = !s.isWild
}

func (s *scanner) rareField(record *auditRecord) {
	switch {
	case s.literal(`"kind":`):
		record.Kind = s.textField()
	case s.literal(`"apiVersion":`):
		record.APIVersion = s.textField()
	default:
		switch s.skipField() {
		case "timestamp", "k8s_audit_level", "openshift_audit_level", "openshift":
			s.fail()
		}
	}
}

// user passes over the pod if that is nil.
func (s *scanner) user(username, pod *string) {
	for s.need('{'); !s.closes(); {
		switch {
		case s.literal(`"username":`):
			*username = s.textField()
		case pod != nil && s.literal(`"extra":`):
			s.textIn(`"authentication.kubernetes.io/pod-name":`, pod, (*scanner).firstText)
		default:
			s.skipField()
		}
	}
}

// textIn reads one field of an object that is itself a field's value.
func (s *scanner) textIn(key string, into *string, read func(*scanner) string) {
	for s.need('{'); !s.closes(); {
		if s.literal(key) {
			*into = read(s)
			s.endField()
		} else {
			s.skipField()
		}
	}
	s.endField()
}

func (s *scanner) objectRef(into *objectRef) {
	for s.need('{'); !s.closes(); {
		from := s.at
		if s.literal(`"resource":`) {
			into.Resource = s.textField()
		}
		if s.literal(`"namespace":`) {
			into.Namespace = s.textField()
		}
		if s.literal(`"name":`) {
			into.Name = s.textField()
		}
		if s.literal(`"uid":`) {
			s.rawField()
		}
		if s.literal(`"apiGroup":`) {
			into.APIGroup = s.textField()
		}
		if s.literal(`"apiVersion":`) {
			into.APIVersion = s.textField()
		}
		if s.literal(`"resourceVersion":`) {
			into.ResourceVersion = s.textField()
		}
		if s.literal(`"subresource":`) {
			into.Subresource = s.textField()
		}
		if s.at == from {
			s.skipField()
		}
	}
}

func (s *scanner) status(into *responseStatus) {
	if s.literal(`{"metadata":{},"code":200}`) {
		into.Code = http.StatusOK
		return
	}
	for s.need('{'); !s.closes(); {
		switch {
		case s.literal(`"metadata":{}`):
			s.endField()
		case s.literal(`"code":`):
			into.Code = s.code()
			s.endField()
		case s.literal(`"reason":`):
			into.Reason = s.textField()
		case s.literal(`"message":`):
			into.Message = s.textField()
		case s.literal(`"details":`):
			s.textIn(`"name":`, &into.Details.Name, (*scanner).text)
		default:
			s.skipField()
		}
	}
}
