ibal_support(cqe_driver SOURCES driver.c LIBRARIES card_entries cmocka)

ibal_test(decoders SOURCES decoders.c LIBRARIES cqe_driver)
ibal_test(hostile SOURCES hostile.c LIBRARIES cqe_driver)
ibal_test(checksums INTERNAL SOURCES checksums.c LIBRARIES cqe_driver core_harness)

if(TARGET card)
	ibal_test(oracle SOURCES oracle.c LIBRARIES card)
endif()
