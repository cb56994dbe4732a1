sources:
  - {name: hotels, url: "sqlite:///hotels.sqlite", description: A group of eight hotels in Korea}
users:
  - {name: mina, role: user}
grants:
  - {user: mina, source: hotels, table: "*", reveal: "*"}
metrics:
  - {name: room revenue, synonyms: [revenue, 객실 매출, 매출], source: hotels, table: bookings, aggregate: SUM(room_charge), filter: "status = 'stayed'", date_column: check_in, description: "Room charges of completed stays, in USD, by check-in date."}
  - {name: bookings, synonyms: [booking count, 예약 건수], source: hotels, table: bookings, aggregate: COUNT(*), date_column: check_in, description: "All bookings, cancelled ones too, by check-in date."}
  - {name: room nights, synonyms: [숙박 일수], source: hotels, table: bookings, aggregate: SUM(nights), filter: "status = 'stayed'", date_column: check_in}
  - {name: average daily rate, synonyms: [평균 객실 단가], source: hotels, formula: '"room revenue" / "room nights"'}
  - {name: length of stay, synonyms: [평균 숙박 기간], source: hotels, table: bookings, aggregate: AVG(nights), filter: "status = 'stayed'", date_column: check_in, description: Average nights of a stay.}
  - {name: cancellations, synonyms: [취소 건수], source: hotels, table: bookings, aggregate: COUNT(*), filter: "status = 'cancelled'", date_column: check_in}
  - {name: no-shows, synonyms: [노쇼 건수], source: hotels, table: bookings, aggregate: COUNT(*), filter: "status = 'no_show'", date_column: check_in}
  - {name: commission, synonyms: [수수료], source: hotels, table: bookings, aggregate: SUM(commission), filter: "status = 'stayed'", date_column: check_in, description: Paid to booking channels.}
  - {name: unique guests, synonyms: [guest count, 투숙객 수], source: hotels, table: bookings, aggregate: COUNT(DISTINCT guest_id), filter: "status = 'stayed'", date_column: check_in}
  - {name: service revenue, synonyms: [부대 매출], source: hotels, table: service_charges, aggregate: SUM(amount), date_column: charged_on, description: "Restaurant, spa, parking, laundry and minibar."}
  - {name: review score, synonyms: [리뷰 점수], source: hotels, table: reviews, aggregate: AVG(score), date_column: posted_on, description: "Average, from 1 to 5."}
  - {name: review count, synonyms: [리뷰 수], source: hotels, table: reviews, aggregate: COUNT(*), date_column: posted_on}
  - {name: maintenance cost, synonyms: [유지보수 비용], source: hotels, table: work_orders, aggregate: SUM(cost), date_column: reported_on}
  - {name: work orders, synonyms: [유지보수 건수], source: hotels, table: work_orders, aggregate: COUNT(*), date_column: reported_on}
dimensions:
  - {name: hotel, synonyms: [호텔], source: hotels, table: hotels, column: name}
  - {name: city, synonyms: [도시], source: hotels, table: hotels, column: city, values: {Seoul: [서울]}}
  - {name: room type, synonyms: [객실 유형], source: hotels, table: room_types, column: name}
  - {name: guest, synonyms: [투숙객], source: hotels, table: guests, column: full_name, key_column: id}
  - {name: nationality, synonyms: [국적], source: hotels, table: guests, column: nationality, values: {South Korea: [한국]}}
  - {name: loyalty tier, synonyms: [회원 등급], source: hotels, table: guests, column: loyalty_tier}
  - {name: channel, synonyms: [booking channel, 채널], source: hotels, table: bookings, column: channel}
  - {name: purpose, synonyms: [여행 목적], source: hotels, table: bookings, column: purpose}
  - {name: service, synonyms: [서비스], source: hotels, table: service_charges, column: service}
  - {name: trade, synonyms: [작업 분야], source: hotels, table: work_orders, column: trade, description: The kind of maintenance work.}
glossary:
  - {name: long stay, synonyms: [장기 숙박], definition: Four nights or more., source: hotels, tables: [bookings], condition: nights >= 4}
  - {name: foreign, synonyms: [외국인], definition: A guest who is not from South Korea., source: hotels, tables: [guests], condition: "nationality <> 'South Korea'"}
