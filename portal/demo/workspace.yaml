# The demo's workspace: an ordinary workspace file. `steward demo` copies it beside the data and applies it once.

sources:
  - name: tpch
    url: duckdb:///tpch.duckdb
    description: Wholesale orders from 1992 to 1998 (TPC-H). 1992~1998년의 도매 주문.
    stewards: [steward]
  - name: crm
    url: sqlite:///crm.sqlite3
    description: Invented members and daily marketing figures. 가상의 회원과 일간 마케팅 실적.
    stewards: [steward]
  - name: games
    url: sqlite:///games.sqlite3
    description: Daily user activity, one table per game. 게임별 일간 이용자 활동.
    stewards: [steward]

users:
  - {name: admin, role: admin, groups: [curators], clearance: restricted}
  - {name: steward, role: steward, groups: [curators], clearance: confidential}
  - {name: analyst, role: user, groups: [analysts]}
  - {name: regional, role: user, groups: [regional-analysts], attributes: {region: ASIA}}

grants:
  # A role gives no rows: the admin and the steward read by grant like everyone else.
  - {group: curators, source: tpch, table: "*"}
  - {group: curators, source: crm, table: "*"}
  - {group: curators, source: games, table: "*"}

  - {group: analysts, source: tpch, table: "*"}
  - {group: analysts, source: crm, table: "*"}
  - {group: analysts, source: games, table: "*"}

  - {group: regional-analysts, source: tpch, table: region, rows: "r_name = :region"}
  - group: regional-analysts
    source: tpch
    table: nation
    rows: n_regionkey IN (SELECT r_regionkey FROM region WHERE r_name = :region)
  - group: regional-analysts
    source: tpch
    table: customer
    hide: [c_acctbal]
    mask: {c_address: full, c_phone: full}
    rows: c_nationkey IN (SELECT n_nationkey FROM nation JOIN region ON r_regionkey = n_regionkey WHERE r_name = :region)
  - group: regional-analysts
    source: tpch
    table: orders
    hide: [o_clerk]
    rows: >-
      o_custkey IN (SELECT c_custkey FROM customer JOIN nation ON n_nationkey = c_nationkey
      JOIN region ON r_regionkey = n_regionkey WHERE r_name = :region)
  - group: regional-analysts
    source: tpch
    table: lineitem
    rows: >-
      l_orderkey IN (SELECT o_orderkey FROM orders JOIN customer ON c_custkey = o_custkey
      JOIN nation ON n_nationkey = c_nationkey JOIN region ON r_regionkey = n_regionkey WHERE r_name = :region)
  - {group: regional-analysts, source: tpch, table: part}
  - {group: regional-analysts, source: crm, table: marketing_daily}

tables:
  - source: tpch
    table: region
    description: The five regions of the world. 지역(대륙).
    columns:
      r_name: "Region name, in capitals: AFRICA, AMERICA, ASIA, EUROPE, MIDDLE EAST. 지역 이름."
  - source: tpch
    table: nation
    description: The 25 nations (countries), each in one region. 국가(나라).
    columns:
      n_name: Nation name in English capitals, such as JAPAN. 국가 이름.
  - source: tpch
    table: customer
    description: Businesses that place orders. 주문하는 고객(거래처).
    columns:
      c_name: {description: Customer name. 고객 이름., personal: false}
      c_address: {description: Street address. 주소., personal: false}
      c_nationkey: The customer's nation, which is also the nation of its orders and sales. 고객의 국가.
      c_phone: {description: Phone number. 전화번호., personal: true, mask: partial}
      c_acctbal: Account balance in dollars. 계좌 잔액.
      c_mktsegment: "Market segment: AUTOMOBILE, BUILDING, FURNITURE, HOUSEHOLD, MACHINERY. 시장 부문."
  - source: tpch
    table: orders
    description: One row per order, from 1992-01-01 to 1998-08-02. 주문.
    columns:
      o_orderstatus: F is fulfilled, O is open, P is partly fulfilled. 주문 상태.
      o_totalprice: Order total in dollars, after discount and with tax. 주문 총액(금액).
      o_orderdate: Order date. 주문일.
      o_orderpriority: From 1-URGENT to 5-LOW. 주문 우선순위.
      o_clerk: The clerk who took the order. 담당 직원.
  - source: tpch
    table: lineitem
    description: One row per line of an order; sales are counted here. 주문 상세 품목, 매출.
    columns:
      l_quantity: Units sold. 판매 수량.
      l_extendedprice: Price before discount and tax. Sales are l_extendedprice * (1 - l_discount). 할인 전 금액.
      l_discount: Discount rate, from 0 to 0.1. 할인율.
      l_tax: Tax rate. 세율.
      l_returnflag: R is returned, A is accepted, N is not yet known. 반품 여부.
      l_shipdate: Ship date, on which a sale counts. 출고일(배송일).
      l_commitdate: Promised delivery date. 약속한 납기일.
      l_receiptdate: Date of receipt. 수령일.
      l_shipmode: "Ship mode: AIR, FOB, MAIL, RAIL, REG AIR, SHIP, TRUCK. 배송 수단."
  - source: tpch
    table: part
    description: The parts (products) on sale. 부품(제품, 상품).
    columns:
      p_name: Part name. 제품 이름.
      p_mfgr: Manufacturer. 제조사.
      p_brand: Brand, such as Brand#13. 브랜드.
      p_retailprice: List price in dollars. 소매가.
  - source: tpch
    table: supplier
    description: Businesses that supply parts. 공급업체.
    columns:
      s_name: Supplier name. 공급업체 이름.
      s_address: {description: Street address. 주소., personal: false}
      s_nationkey: The supplier's nation; it matches nation.n_nationkey. 공급업체의 국가.
      s_phone: {description: Phone number. 전화번호., personal: true, mask: partial}
  - source: tpch
    table: partsupp
    description: The stock and cost of each part at each supplier. 공급업체별 부품 재고와 원가.
    columns:
      ps_availqty: Units in stock. 재고 수량.
      ps_supplycost: Cost per unit in dollars. 공급 원가.

  - source: crm
    table: members
    description: One row per member of the loyalty programme. All are invented. CRM 회원(고객) 명단.
    columns:
      name: {description: Full name. 회원 이름., personal: true, mask: partial}
      phone: {description: Mobile number. 휴대전화 번호., personal: true, mask: partial}
      email: {description: E-mail address. 이메일., personal: true, mask: partial}
      resident_number: {description: Resident registration number. 주민등록번호., personal: true, level: restricted}
      city: Home city in Korean, such as 서울. 거주 도시.
      grade: "Membership grade: VIP, GOLD, SILVER, BASIC. 회원 등급."
      joined_on: Sign-up date. 가입일.
      marketing_consent: 1 if the member accepts marketing messages. 마케팅 수신 동의.
  - source: crm
    table: marketing_daily
    description: Marketing figures, one row per day and channel, up to today. 채널별 일간 마케팅(광고) 실적.
    columns:
      day: The day. 일자.
      channel: "Channel: search, social, banner, email, kakao. 마케팅 채널."
      impressions: Times an advert was shown. 노출 수.
      clicks: Clicks on adverts. 클릭 수.
      conversions: Purchases after a click. 전환 수.
      spend: Advertising cost in won. 광고비.

  - source: games
    table: kazena_user_master
    description: Users of the game Kazena, one row per user and day. 카제나의 일간 이용자(유저) 마스터.
    columns: &user_master
      BASE_DT: The day; the latest is yesterday. 기준일.
      GUID: The user's id. 이용자 식별자.
      AU_FLAG: 1 if the user was active (AU) that day. 활성 이용자 여부.
      EXPT_USER_YN: Y for staff and test accounts, which every figure leaves out; otherwise N. 집계 제외 여부.
  - source: games
    table: starlight_user_master
    description: Users of the game Starlight Ferry, one row per user and day. 별빛 나루의 일간 이용자(유저) 마스터.
    columns: *user_master
  - source: games
    table: dungeon_user_master
    description: Users of the game Dungeon Postman, one row per user and day. 던전 우체부의 일간 이용자(유저) 마스터.
    columns: *user_master

# Suppliers are not joined to nations: with two ways from a sale to a nation, "sales by nation" would have two readings.
joins:
  - {source: tpch, table: nation, columns: [n_regionkey], target: region}
  - {source: tpch, table: customer, columns: [c_nationkey], target: nation}
  - {source: tpch, table: orders, columns: [o_custkey], target: customer}
  - {source: tpch, table: lineitem, columns: [l_orderkey], target: orders}
  - {source: tpch, table: lineitem, columns: [l_partkey], target: part}
  - {source: tpch, table: lineitem, columns: [l_suppkey], target: supplier}
  - {source: tpch, table: partsupp, columns: [ps_partkey], target: part}
  - {source: tpch, table: partsupp, columns: [ps_suppkey], target: supplier}

metrics:
  - name: order total
    synonyms: [주문 총액, 주문 금액, 총 주문 금액, 주문액, order value, order amount, total order value]
    description: The value of orders in dollars, with tax, by order date. 주문일 기준 주문 금액의 합계.
    source: tpch
    table: orders
    aggregate: SUM(o_totalprice)
    date_column: o_orderdate
    format: currency
    currency: USD
  - name: order count
    synonyms: [주문 수, 주문 건수, 주문, orders, number of orders, orders placed]
    description: The number of orders, by order date. 주문일 기준 주문 건수.
    source: tpch
    table: orders
    aggregate: COUNT(*)
    date_column: o_orderdate
  - name: average order value
    synonyms: [평균 주문 금액, 평균 주문액, 객단가, AOV]
    description: Order total per order. 주문 한 건의 평균 금액.
    source: tpch
    table: orders
    aggregate: ROUND(AVG(o_totalprice), 2)
    date_column: o_orderdate
    format: currency
    currency: USD
  - name: median order value
    synonyms: [주문 금액 중앙값]
    description: Half of all orders are worth less. 주문 금액의 중앙값.
    source: tpch
    table: orders
    aggregate: MEDIAN(o_totalprice)
    date_column: o_orderdate
    format: currency
    currency: USD
  - name: sales
    synonyms: [매출, 매출액, revenue]
    description: Dollars after discount and before tax, by ship date. 출고일 기준, 할인 후 세전 금액.
    source: tpch
    table: lineitem
    aggregate: SUM(l_extendedprice * (1 - l_discount))
    date_column: l_shipdate
    format: currency
    currency: USD
  - name: air freight ratio
    synonyms: [항공 운송 비율]
    description: The share of sales that went by air. 항공으로 배송한 매출의 비율.
    source: tpch
    formula: filtered(sales, "ship mode" IN ('AIR', 'REG AIR')) / sales
    format: percent
  - name: dispatched orders
    description: Orders with a line that has shipped, by ship date. 품목이 하나라도 출고된 주문 수.
    source: tpch
    table: lineitem
    aggregate: COUNT(DISTINCT l_orderkey)
    date_column: l_shipdate
  - name: prompt dispatch rate
    synonyms: [조기 출고율]
    description: The share of orders whose first line shipped within 30 days. 30일 안에 첫 품목이 출고된 주문의 비율.
    source: tpch
    formula: conversion_rate("order count", "dispatched orders", "order key", '30 days')
    format: percent
  - name: units sold
    synonyms: [판매 수량, 판매량, quantity, quantity sold, units]
    description: Units shipped, by ship date. 출고일 기준 판매 수량.
    source: tpch
    table: lineitem
    aggregate: SUM(l_quantity)
    date_column: l_shipdate
  - name: customer count
    synonyms: [고객 수, customers, number of customers]
    description: The number of wholesale customers. 도매 고객의 수.
    source: tpch
    table: customer
    aggregate: COUNT(*)
  - name: account balance
    synonyms: [계좌 잔액, 잔액]
    description: The sum of customers' balances in dollars. 고객 계좌 잔액의 합계.
    source: tpch
    table: customer
    aggregate: SUM(c_acctbal)
    format: currency
    currency: USD

  # These five share a name, so that "marketing data" shows them side by side.
  - name: marketing spend
    synonyms: [마케팅 비용, 광고비, spend, ad spend, 마케팅, marketing]
    description: Advertising cost in won. 광고에 쓴 금액(원).
    source: crm
    table: marketing_daily
    aggregate: SUM(spend)
    date_column: day
    format: currency
    currency: KRW
    compact: true
  - name: impressions
    synonyms: [노출 수, 노출, 마케팅, marketing]
    description: Times an advert was shown. 광고가 노출된 횟수.
    source: crm
    table: marketing_daily
    aggregate: SUM(impressions)
    date_column: day
  - name: clicks
    synonyms: [클릭 수, 클릭, 마케팅, marketing]
    description: Clicks on adverts. 광고를 클릭한 횟수.
    source: crm
    table: marketing_daily
    aggregate: SUM(clicks)
    date_column: day
  - name: conversions
    synonyms: [전환 수, 전환, 마케팅, marketing]
    description: Purchases after a click. 클릭 후 구매한 건수.
    source: crm
    table: marketing_daily
    aggregate: SUM(conversions)
    date_column: day
  - name: click-through rate
    synonyms: [클릭률, CTR, 마케팅, marketing]
    description: Clicks as a share of impressions. 노출 수 대비 클릭 수.
    source: crm
    table: marketing_daily
    aggregate: SUM(clicks) / SUM(impressions)
    date_column: day
    format: percent
    decimals: 2
  - name: CPC
    synonyms: [cost per click, 클릭당 비용]
    description: Advertising cost for each click. 클릭 한 번에 든 광고비.
    source: crm
    formula: '"marketing spend" / clicks'
    format: currency
    currency: KRW
  - name: rolling conversions
    synonyms: [전환 이동합]
    description: Conversions in the 7 days up to each date. 그날까지 7일 동안의 전환 수.
    source: crm
    formula: rolling(conversions, '7 days')
  - name: budget used
    synonyms: [예산 집행액]
    description: Advertising cost since the start of the year. 연초부터 쓴 광고비.
    source: crm
    formula: since_start_of("marketing spend", 'year')
    format: currency
    currency: KRW
    compact: true
  - name: click momentum
    synonyms: [클릭 모멘텀]
    description: The change in clicks on the same days a week earlier. 일주일 전 같은 요일 대비 클릭 수 증감률.
    source: crm
    formula: clicks / ago(clicks, '7 days') - 1
    format: percent
  - name: member count
    synonyms: [회원 수, 가입자 수, 회원, 가입자, 신규 회원, 신규 가입자, members, number of members, sign-ups, signups, new members]
    description: The number of members, by sign-up date. 가입일 기준 회원 수.
    source: crm
    table: members
    aggregate: COUNT(*)
    date_column: joined_on
  - name: membership to date
    synonyms: [누적 회원 수, 누적 가입자 수]
    description: Everyone who had signed up by each date. 그날까지 가입한 회원 수.
    source: crm
    formula: cumulative("member count")

dimensions:
  - name: nation
    synonyms: [국가, 나라, country]
    description: The customer's nation. 고객의 국가.
    source: tpch
    table: nation
    column: n_name
    values:
      ALGERIA: [알제리]
      ARGENTINA: [아르헨티나]
      BRAZIL: [브라질]
      CANADA: [캐나다]
      CHINA: [중국]
      EGYPT: [이집트]
      ETHIOPIA: [에티오피아]
      FRANCE: [프랑스]
      GERMANY: [독일]
      INDIA: [인도]
      INDONESIA: [인도네시아]
      IRAN: [이란]
      IRAQ: [이라크]
      JAPAN: [일본]
      JORDAN: [요르단]
      KENYA: [케냐]
      MOROCCO: [모로코]
      MOZAMBIQUE: [모잠비크]
      PERU: [페루]
      ROMANIA: [루마니아]
      RUSSIA: [러시아]
      SAUDI ARABIA: [사우디아라비아, 사우디]
      UNITED KINGDOM: [영국, UK]
      UNITED STATES: [미국, USA]
      VIETNAM: [베트남]
  - name: region
    synonyms: [지역, 대륙]
    description: The region of the customer's nation. 고객 국가가 속한 지역.
    source: tpch
    table: region
    column: r_name
    values:
      AFRICA: [아프리카]
      AMERICA: [아메리카, 미주, Americas]
      ASIA: [아시아]
      EUROPE: [유럽]
      MIDDLE EAST: [중동]
  - name: segment
    synonyms: [시장 부문, 부문, 세그먼트, 고객 세그먼트, market segment, customer segment]
    description: The customer's market segment. 고객의 시장 부문.
    source: tpch
    table: customer
    column: c_mktsegment
    values: {AUTOMOBILE: [자동차], BUILDING: [건축], FURNITURE: [가구], HOUSEHOLD: [생활용품], MACHINERY: [기계]}
  - {name: customer, synonyms: [고객, 거래처], source: tpch, table: customer, column: c_name, key_column: c_custkey}
  - {name: brand, synonyms: [브랜드], source: tpch, table: part, column: p_brand}
  - {name: manufacturer, synonyms: [제조사], source: tpch, table: part, column: p_mfgr}
  - {name: product, synonyms: [제품, 상품, 부품, part], source: tpch, table: part, column: p_name, key_column: p_partkey}
  - {name: supplier, synonyms: [공급업체, 공급사], source: tpch, table: supplier, column: s_name, key_column: s_suppkey}
  - name: ship mode
    synonyms: [배송 수단, 배송 방법, shipping mode]
    source: tpch
    table: lineitem
    column: l_shipmode
    values: {MAIL: [우편], RAIL: [철도], SHIP: [선박], TRUCK: [트럭]}
  - {name: order status, synonyms: [주문 상태, 상태, status], source: tpch, table: orders, column: o_orderstatus}
  - {name: order key, synonyms: [주문 번호], source: tpch, table: orders, column: o_orderkey}
  - name: order size
    synonyms: [주문 규모]
    source: tpch
    table: orders
    expression: CASE WHEN o_totalprice >= 250000 THEN 'large' WHEN o_totalprice >= 100000 THEN 'medium' ELSE 'small' END
  - name: priority
    synonyms: [우선순위, 주문 우선순위, order priority]
    source: tpch
    table: orders
    column: o_orderpriority
    values: {1-URGENT: [긴급, urgent]}

  - name: channel
    synonyms: [채널, 마케팅 채널, marketing channel]
    description: Where the advert ran. 광고를 낸 채널.
    source: crm
    table: marketing_daily
    column: channel
    values:
      search: [검색, 검색 광고]
      social: [소셜, SNS]
      banner: [배너, 디스플레이]
      email: [이메일, e-mail]
      kakao: [카카오, 카카오톡]
  - name: city
    synonyms: [도시]
    description: The member's home city. 회원이 사는 도시.
    source: crm
    table: members
    column: city
    values: {서울: [Seoul], 부산: [Busan], 인천: [Incheon], 대구: [Daegu], 대전: [Daejeon], 광주: [Gwangju], 제주: [Jeju]}
  - name: grade
    synonyms: [등급, 회원 등급, membership grade]
    description: The membership grade. 회원 등급.
    source: crm
    table: members
    column: grade
    values: {VIP: [브이아이피], GOLD: [골드], SILVER: [실버], BASIC: [베이직]}

examples:
  - source: tpch
    question: What share of order lines arrived late, by ship mode?
    note: A line is late when it was received after the promised date, not when it was shipped after it.
    sql: |
      SELECT l_shipmode AS ship_mode,
        ROUND(100.0 * COUNT(*) FILTER (WHERE l_receiptdate > l_commitdate) / COUNT(*), 1) AS late_percent
      FROM lineitem
      GROUP BY l_shipmode
      ORDER BY late_percent DESC
  - source: tpch
    question: 브랜드별 반품률은 얼마인가요?
    note: 반품률은 수량 기준이며, 반품 여부를 아직 모르는 품목(N)은 뺍니다.
    sql: |
      SELECT p_brand AS brand,
        ROUND(100.0 * SUM(l_quantity) FILTER (WHERE l_returnflag = 'R') / SUM(l_quantity), 1) AS return_percent
      FROM lineitem JOIN part ON p_partkey = l_partkey
      WHERE l_returnflag <> 'N'
      GROUP BY p_brand
      ORDER BY return_percent DESC
  - source: crm
    question: 채널별 전환당 비용은 얼마인가요?
    note: 합계끼리 나눕니다. 날마다 구한 비율의 평균이 아닙니다.
    sql: |
      SELECT channel, ROUND(1.0 * SUM(spend) / NULLIF(SUM(conversions), 0)) AS cost_per_conversion
      FROM marketing_daily
      GROUP BY channel
      ORDER BY cost_per_conversion
  - source: games
    question: 카제나의 2026-07-15 활성 이용자 중 다음 날 재방문한 비율은?
    note: Next-day retention. Staff and test accounts are left out.
    sql: |
      SELECT ROUND(100.0 * COUNT(DISTINCT next_day.GUID) / COUNT(DISTINCT first_day.GUID), 1) AS retention_percent
      FROM kazena_user_master AS first_day
      LEFT JOIN kazena_user_master AS next_day
        ON next_day.GUID = first_day.GUID AND next_day.BASE_DT = date(first_day.BASE_DT, '+1 day') AND next_day.AU_FLAG = 1
      WHERE first_day.BASE_DT = '2026-07-15' AND first_day.AU_FLAG = 1 AND first_day.EXPT_USER_YN = 'N'

paths:
  - {name: 주문 원장, aliases: [order book], source: tpch, table: orders, default: true}
  - {name: 매출 원장, aliases: [sales ledger], source: tpch, table: lineitem}
  - {name: 마케팅 보고서, aliases: [marketing report], source: crm, table: marketing_daily}

entity_kinds:
  - {source: games, name: game, synonyms: [게임]}

# Another game needs one more entry here, and nothing else.
entities:
  - {source: games, kind: game, key: kazena, name: 카제나, aliases: [Kazena], tables: {user_master: kazena_user_master}}
  - source: games
    kind: game
    key: starlight
    name: 별빛 나루
    aliases: [Starlight Ferry]
    tables: {user_master: starlight_user_master}
  - source: games
    kind: game
    key: dungeon_postman
    name: 던전 우체부
    aliases: [Dungeon Postman]
    tables: {user_master: dungeon_user_master}
  - {source: games, kind: game, key: cloud_orchard, name: 구름 과수원, aliases: [Cloud Orchard], supported: false}

role_metrics:
  - name: AU
    synonyms: [active users, 활성 이용자, 활성 사용자, 활성 유저]
    description: Users who were active, each counted once, without staff and test accounts. 활성 이용자 수.
    source: games
    kind: game
    role: user_master
    aggregate: COUNT(DISTINCT GUID)
    filter: AU_FLAG = 1 AND EXPT_USER_YN = 'N'
    date_column: BASE_DT
  - name: registered accounts
    synonyms: [등록 계정 수]
    description: Accounts on the period's last day, without staff and test accounts. 기간 마지막 날의 계정 수.
    source: games
    kind: game
    role: user_master
    aggregate: COUNT(*)
    filter: EXPT_USER_YN = 'N'
    date_column: BASE_DT
    balance: last

glossary:
  - name: excluded account
    synonyms: [제외 계정, 테스트 계정, test account]
    definition: A staff or test account, which no game figure counts. 집계에서 빼는 직원·테스트 계정.
    source: games
  - name: returned line
    synonyms: [반품, returns]
    definition: An order line that the customer sent back. 고객이 반품한 주문 품목.
    source: tpch
    tables: [lineitem]
    condition: l_returnflag = 'R'
  - name: late delivery
    synonyms: [납기 지연, 배송 지연]
    definition: An order line that was received after its promised date. 약속한 납기일을 넘겨 수령된 품목.
    source: tpch
    tables: [lineitem]
    condition: l_receiptdate > l_commitdate
  - name: reachable member
    synonyms: [수신 동의 회원, opted-in member]
    definition: A member who accepts marketing messages. 마케팅 수신에 동의한 회원.
    source: crm
    tables: [members]
    condition: marketing_consent = 1

quality_rules:
  - {source: tpch, table: orders, column: o_orderkey, kind: unique, owner: steward}
  - {source: tpch, table: orders, column: o_orderstatus, kind: accepted_values, values: [F, O, P], owner: steward}
  - {source: tpch, table: orders, column: o_custkey, kind: reference, target: customer, target_column: c_custkey, owner: steward}
  - {source: tpch, table: lineitem, column: l_discount, kind: range, minimum: 0, maximum: 0.1, owner: steward}
  - {source: tpch, table: supplier, column: s_name, kind: not_null, owner: steward}
  # This one fails: TPC-H gives some suppliers a negative balance.
  - {source: tpch, table: supplier, column: s_acctbal, kind: range, minimum: 0, owner: steward}
  - {source: crm, table: members, column: grade, kind: accepted_values, values: [VIP, GOLD, SILVER, BASIC], owner: steward}
  - {source: crm, table: marketing_daily, column: spend, kind: not_null, owner: steward}

# Each reader gets these under their own grants: `regional` sees only Asia's nations in the last tile.
boards:
  - name: Monday review
    owner: steward
    official_by: steward
    groups: [analysts, regional-analysts, curators]
    tiles:
      - title: Conversions last week
        query: {source: crm, metric: conversions, period: last week, compare: previous_period}
        width: 4
        height: 3
      - title: Cost per click last week
        query: {source: crm, metric: CPC, period: last week, compare: previous_period}
        width: 4
        height: 3
      - title: Budget used this year
        query: {source: crm, metric: budget used, period: today}
        width: 4
        height: 3
      - title: Weekly spend by channel
        query: {source: crm, metric: marketing spend, group_by: channel, grain: week, period: last 12 full weeks}
        chart: {type: stacked_bar}
        width: 6
        height: 6
      - title: Conversions, rolling 7 days
        query: {source: crm, metric: rolling conversions, grain: day, period: last 60 days}
        width: 6
        height: 6
      - title: Top nations by sales in 1997
        query: {source: tpch, metric: sales, group_by: nation, top: 8, start_date: 1997-01-01, end_date: 1997-12-31}
        width: 12
        height: 6

alerts:
  # This one fires: a usual week has about 1,000.
  - name: Weekly conversions are under target
    owner: steward
    query: {source: crm, metric: conversions}
    grain: week
    condition: below
    threshold: 1500
    groups: [analysts, regional-analysts, curators]

schedules:
  - {pipeline: sync, source: crm, when: daily 02:00}
  - {pipeline: pii_scan, source: crm, when: weekly 02:30}
