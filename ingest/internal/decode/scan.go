package decode

// scanAudit fills a record as [parse] would, in a fraction of the time, from JSON
// with no space between its tokens. It reports false for anything unusual, valid
// or not, and leaves that to parse. FuzzScanAudit holds the two to the same result.
func scanAudit(object []byte, record *auditRecord) bool {
	s := scanner{data: object}
	for key := s.firstKey(); key != ""; key = s.nextKey() {
		switch key {
		case "kind":
			record.Kind = s.text()
		case "apiVersion":
			record.APIVersion = s.text()
		case "level":
			record.Level = s.text()
		case "auditID":
			record.AuditID = s.text()
		case "stage":
			record.Stage = s.text()
		case "requestURI":
			record.RequestURI = s.text()
		case "verb":
			record.Verb = s.text()
		case "user":
			s.user(&record.User.Username, &record.User.Extra.Pod)
		case "impersonatedUser":
			s.user(&record.ImpersonatedUser.Username, new([1]string))
		case "sourceIPs":
			record.SourceIPs[0] = s.firstText()
		case "userAgent":
			record.UserAgent = s.text()
		case "objectRef":
			s.objectRef(&record.ObjectRef)
		case "responseStatus":
			s.status(&record.ResponseStatus)
		case "requestObject":
			record.RequestObject = s.raw()
		case "responseObject":
			record.ResponseObject = s.raw()
		case "requestReceivedTimestamp":
			record.ReceivedAt = s.text()
		case "stageTimestamp":
			record.StageAt = s.text()
		case "annotations":
			record.Annotations = s.raw()
		case "timestamp", "k8s_audit_level", "openshift_audit_level", "openshift":
			s.fail()
		default:
			s.skip(0)
		}
	}
	return !s.failed && (s.at == len(object) || string(object[s.at:]) == "\r")
}

func (s *scanner) user(username *string, pod *[1]string) {
	for key := s.firstKey(); key != ""; key = s.nextKey() {
		switch key {
		case "username":
			*username = s.text()
		case "extra":
			for key := s.firstKey(); key != ""; key = s.nextKey() {
				if key == "authentication.kubernetes.io/pod-name" {
					pod[0] = s.firstText()
				} else {
					s.skip(0)
				}
			}
		default:
			s.skip(0)
		}
	}
}

func (s *scanner) objectRef(into *objectRef) {
	for key := s.firstKey(); key != ""; key = s.nextKey() {
		switch key {
		case "resource":
			into.Resource = s.text()
		case "subresource":
			into.Subresource = s.text()
		case "namespace":
			into.Namespace = s.text()
		case "name":
			into.Name = s.text()
		case "apiGroup":
			into.APIGroup = s.text()
		case "apiVersion":
			into.APIVersion = s.text()
		case "resourceVersion":
			into.ResourceVersion = s.text()
		default:
			s.skip(0)
		}
	}
}

func (s *scanner) status(into *responseStatus) {
	for key := s.firstKey(); key != ""; key = s.nextKey() {
		switch key {
		case "code":
			into.Code = s.code()
		case "reason":
			into.Reason = s.text()
		case "message":
			into.Message = s.text()
		case "details":
			for key := s.firstKey(); key != ""; key = s.nextKey() {
				if key == "name" {
					into.Details.Name = s.text()
				} else {
					s.skip(0)
				}
			}
		default:
			s.skip(0)
		}
	}
}
